// A pass over one part's nodes: sample the partners, sum the gradient, and step. A group of lanes `L` holds
// consecutive communities, or consecutive partners: the floats of a CPU register, or the threads of a warp.
#pragma once

#include "math/pairs_sparse.h"
#include "math/pairs_steppers.h"
#include "math/pairs_sums.h"

namespace fastrel {

template <class Node, class Model>
class PartPass : PartnerSums<Node, Model> {
  using L = typename Node::Lanes;
  using Real = typename L::Real;
  using Sums = PartnerSums<Node, Model>;
  using Sums::a_, Sums::memory_, Sums::sums_, Sums::log_likelihood_, Sums::expected_links_, Sums::view;
  using Visit = typename Sums::Visit;

 public:
  FASTREL_LANES PartPass(const PairsArguments& a, const PairsStep& step, int64_t part, float* memory,
                         float* sums)
      : Sums{a, memory, sums},
        step_(step),
        nodes_(a.parts()[part]),
        precision_(exponential(-2.f * a.degree_prior[1])) {}

  FASTREL_LANES void run() {
    for (int64_t column = 0; column < a_.part_size(); column += L::kCount)
      L::store(sums_ + column, 0, Real{});
    L::sync();
    if (step_.task == PairsStep::kTotals) {
      for (int32_t node = int32_t(nodes_.begin); node < nodes_.end; ++node)
        Node(a_, memory_, 0, node, Node::count_held(a_, node), exponential(a_.corrections[node]), sums_)
            .add_own_totals();
    } else {
      for (int64_t first = nodes_.begin; first < nodes_.end; first += L::kNodes) {
        if ((first - nodes_.begin) % NodeDraws::kRun == 0) draw_for_run(int32_t(first));
        visit(int32_t(first), L::kNodes == 1 ? 1 : nodes_.count_from(first, L::kNodes));
      }
    }
    // Each pair is met from both of its ends.
    const float scalars[kScalars] = {L::sum(log_likelihood_) / 2, L::sum(expected_links_) / 2,
                                     L::sum(purity_) / a_.n_nodes, deviations_, squared_deviations_};
    L::sync();
    FASTREL_UNROLL
    for (int scalar = 0; scalar < kScalars; ++scalar) {
      if (L::lane() == 0) sums_[a_.row(kScalarRow) + scalar] = scalars[scalar];
    }
  }

 private:
  FASTREL_LANES NodeDraws& draws() const { return *reinterpret_cast<NodeDraws*>(memory_); }

  FASTREL_LANES void draw_for_run(int32_t first) const {
    using Index = typename L::Index;
    using Word = typename L::Word;
    L::sync();
    for (int at = 0; at < nodes_.count_from(first, NodeDraws::kRun); at += L::kCount) {
      const Index nodes = lesser(Index(L::indices(first + at)), Index{} + int32_t(nodes_.end - 1));
      const Philox<Word> random(a_.key, Word{}, Word(nodes + a_.first_node), kForNode, step_.number);
      L::store(draws().partner_starts, at, Index(random.words[2]));
      L::store(draws().activities, at,
               Model::kHasCorrections ? exponential(L::gather(a_.corrections, nodes)) : Real{} + 1.f);
      L::store(draws().normals, at, random.normal());
      L::store(draws().exponentials, at, -logarithm(random.uniform(3)));
    }
    L::sync();
  }

  FASTREL_LANES void visit(int32_t first_node, int n_nodes) {
    Visit visits[L::kNodes];
    const auto each = [&](const auto& stage) {
      for (int at = 0; at < n_nodes; ++at) stage(view(visits, at), visits[at]);
    };
    int most = 0;
    for (int at = 0; at < n_nodes; ++at) {
      const int32_t node = first_node + at;
      const int drawn = int(node - nodes_.begin) % NodeDraws::kRun;
      const auto sample = PartnerSample::of(a_, node, uint32_t(draws().partner_starts[drawn]));
      visits[at] = {sample, Node::count_held(a_, node), draws().activities[drawn], draws().normals[drawn],
                    draws().exponentials[drawn]};
      L::claim(a_.next_memberships + a_.node_row(node), a_.node_width);
      if (a_.membership_sums) L::prefetch(a_.membership_sums + a_.node_row(node), a_.node_width);
      most = greater(most, visits[at].sample.count());
    }
    if constexpr (Node::kIsSparse) each([&](const Node& node, Visit&) { node.choose_columns(step_.number); });
    if constexpr (Node::kIsGathered) {
      each([&](const Node& node, Visit& visit) { step_correction(visit, node.load_gradient()); });
    } else {
      each([&](const Node& node, Visit&) { begin(node); });
      for (int first = 0; first < most; first += L::kPartners) Sums::add_partners(visits, n_nodes, first);
      each([&](const Node& node, Visit& visit) { step_correction(visit, finish_gradient(node, visit)); });
    }
    if (step_.task == PairsStep::kGradient)
      return each([&](const Node& node, Visit&) { write_gradient(node); });
    const Scratch<L> rows(memory_, Node::scratch_width(a_), 0);
    if (Node::kIsSparse || a_.stepper == kCoxIngersollRoss) {
      L::sync();
      each([&](const Node& node, Visit& visit) { stepper(node, visit).draw_uniforms(); });
      L::sync();
      each([&](const Node& node, Visit& visit) { stepper(node, visit).prepare_cox_ingersoll_ross(); });
      draw_cox_ingersoll_ross(a_, rows, Node::scratch_width(a_), a_.first_node + first_node, n_nodes,
                              step_.number);
    } else {
      each([&](const Node& node, Visit& visit) { stepper(node, visit).euler(a_.stepper == kRiemannian); });
    }
    each([&](const Node& node, Visit& visit) { visit.drawn = node.row_sum(kDraws); });
    each([&](const Node& node, Visit& visit) {
      visit.settled = stepper(node, visit).settle(kDraws, visit.drawn);
    });
    each([&](const Node& node, Visit& visit) { write_memberships(node, visit.settled); });
    if (!a_.membership_sums) return;
    each([&](const Node& node, Visit& visit) {
      visit.drawn = stepper(node, visit).find_means(quotient(visit.exponential, greater(visit.drawn, 1e-8f)));
    });
    each([&](const Node& node, Visit& visit) {
      visit.settled = stepper(node, visit).settle(kMeans, visit.drawn);
    });
    each([&](const Node& node, Visit& visit) {
      node.add_means(reciprocal(greater(visit.settled, 1e-30f)), visit.summed_link_bases);
      if (L::lane() == 0) a_.activity_sums[node.index] += node.activity;
    });
    L::sync();
  }

  FASTREL_LANES MembershipStep<Node> stepper(const Node& node, const Visit& visit) const {
    const float total = a_.n_groups * a_.alpha + float(visit.sample.links.size) + 1.f;
    return {node, uint32_t(a_.first_node + node.index), step_.number, step_.membership_size, total};
  }

  FASTREL_LANES void begin(const Node& node) {
    if constexpr (Model::kIsFull) Model::set_probe(node);
    for (int column = 0; column < node.width; column += L::kCount) {
      FASTREL_UNROLL
      for (int row = 0; row < Model::kSummedRows; ++row) node.set(ScratchRow(row), column, Real{});
      if constexpr (!Model::kIsFull) node.set(kProbe, column, Model::probe(node, column));
      purity_ += L::load(node.own, column) * L::load(node.own, column);
    }
  }

  // Leaves the memberships' gradient in the scratch rows, and returns r's.
  FASTREL_LANES static Slope finish_gradient(const Node& node, Visit& visit) {
    const PairSums<float> pairs = visit.pairs.template total<L>();
    visit.summed_link_bases = pairs.link_bases;
    return Model::finish(node, pairs);
  }

  FASTREL_LANES void step_correction(Visit& visit, Slope slope) {
    float next = 0;
    if constexpr (Model::kHasCorrections) {
      const float correction = a_.corrections[visit.sample.node], deviation = correction - a_.degree_prior[0];
      deviations_ += deviation;
      squared_deviations_ += deviation * deviation;
      next = slope.gradient - precision_ * deviation;
      if (step_.task == PairsStep::kMove) {
        // With half the curvature as damping, a normal target keeps its variance at any step size.
        const float size = quotient(step_.size, float(visit.sample.links.size) + precision_);
        next = clamp(correction + langevin(size, next, 0.5f * (slope.curvature + precision_), visit.normal),
                     -25.f, 15.f);
        visit.activity = exponential(next);
      }
    }
    if (L::lane() == 0) a_.next_corrections[visit.sample.node] = next;
  }

  FASTREL_LANES void write_gradient(const Node& node) const {
    for (int column = 0; column < node.width; column += L::kCount) {
      L::store(a_.next_memberships + a_.node_row(node.index), column, node.get(kCounts, column));
      L::store(a_.rates + a_.node_row(node.index), column, node.get(kRates, column));
    }
  }

  FASTREL_LANES void write_memberships(const Node& node, float total) const {
    // A node with few links can draw nothing but zeros; it stays where it was.
    const float* source = total > 1e-30f ? node.scratch[kDraws] : node.own;
    const float scale = total > 1e-30f ? reciprocal(total) : 1.f;
    for (int column = 0; column < node.width; column += L::kCount) {
      const Real share = L::load(source, column) * scale, weighted = share * node.activity;
      node.set(kDraws, column, share);
      node.add_to_part(kActivityRow, kSquaresRow, column, weighted, weighted * node.activity);
    }
    node.write_next();
    L::sync();
  }

  const PairsStep& step_;
  const Span nodes_;
  const float precision_;  // of r's prior
  Real purity_{};
  float deviations_ = 0, squared_deviations_ = 0;
};

}  // namespace fastrel
