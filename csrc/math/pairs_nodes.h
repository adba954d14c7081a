// A pass over one part's nodes: sample the partners, sum the gradient, and step. A group of lanes `L` holds
// consecutive communities, or consecutive partners: the floats of a CPU register, or the threads of a warp.
#pragma once

#include "math/pairs_partners.h"
#include "math/pairs_steppers.h"

namespace fastrel {

template <class L, class Model>
class PartPass {
 public:
  using Real = typename L::Real;

  FASTREL_LANES PartPass(const PairsArguments& a, const PairsStep& step, int64_t part, float* memory)
      : a_(a),
        step_(step),
        nodes_(a.parts()[part]),
        memory_(memory),
        sums_(a.part_sums + part * a.part_size()),
        precision_(exponential(-2.f * a.degree_prior[1])) {}

  FASTREL_LANES void run() {
    for (int64_t column = 0; column < a_.part_size(); column += L::kCount)
      L::store(sums_ + column, 0, Real{});
    if (step_.task == PairsStep::kTotals) {
      for (int32_t node = int32_t(nodes_.begin); node < nodes_.end; ++node)
        add_totals(a_.memberships + a_.row(node), exponential(a_.corrections[node]));
    } else {
      for (int64_t first = nodes_.begin; first < nodes_.end; first += L::kNodes)
        visit(int32_t(first), L::kNodes == 1 ? 1 : nodes_.count_from(first, L::kNodes));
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
  // What a node carries from stage to stage.
  struct Visit {
    Real link_bases, non_link_excess, base_slopes;
    PartnerSample sample;
    float activity, normal;
  };

  FASTREL_LANES void visit(int32_t first_node, int n_nodes) {
    Visit visits[L::kNodes];
    const auto each = [&](const auto& stage) {
      for (int at = 0; at < n_nodes; ++at) {
        const float* own = a_.memberships + a_.row(first_node + at);
        stage(NodeView<L>{a_, Scratch<L>(memory_, a_.width, at), own, visits[at].activity, sums_},
              visits[at]);
      }
    };
    int most = 0;
    for (int at = 0; at < n_nodes; ++at) {
      const int32_t node = first_node + at;
      const Philox<uint32_t> random(a_.key, 0, uint32_t(a_.first_node + node), kForNode, step_.number);
      visits[at] = {Real{}, Real{}, Real{}, PartnerSample::of(a_, node, random.words[2]), 1.f, 0.f};
      if constexpr (Model::kHasCorrections) {
        visits[at].activity = exponential(a_.corrections[node]);
        visits[at].normal = random.normal();
      }
      L::claim(a_.next_memberships + a_.row(node), a_.width);
      if (a_.membership_sums) L::prefetch(a_.membership_sums + a_.row(node), a_.width);
      most = greater(most, visits[at].sample.count());
    }
    each([&](const NodeView<L>& node, Visit&) { begin(node); });
    for (int first = 0; first < most; first += Partners::kSlots) {
      const auto each_with_partners = [&](const auto& stage) {
        each([&](const NodeView<L>& node, Visit& visit) {
          const int count = lesser(int(Partners::kSlots), visit.sample.count() - first);
          if (count > 0)
            stage(node, visit,
                  Slots{first, greater(0, lesser(count, visit.sample.links.count - first)), count});
        });
        L::sync();
      };
      each_with_partners(
          [&](const auto& node, Visit& visit, Slots slots) { list_partners(node, visit.sample, slots); });
      each_with_partners([&](const auto& node, Visit&, Slots slots) { find_gains(node, slots.count); });
      each_with_partners([&](const auto& node, Visit& visit, Slots slots) {
        weigh_partners(node.scratch.partners(), visit, slots);
      });
      each_with_partners([&](const auto& node, Visit&, Slots slots) { accumulate(node, slots); });
    }
    each([&](const NodeView<L>& node, Visit& visit) { finish_gradient(node, visit); });
    if (step_.task == PairsStep::kGradient)
      return each([&](const NodeView<L>& node, Visit& visit) { write_gradient(node, visit.sample.node); });
    const Scratch<L> rows(memory_, a_.width, 0);
    each([&](const NodeView<L>& node, Visit& visit) {
      const float total = a_.n_groups * a_.alpha + float(visit.sample.links.size) + 1.f;
      const MembershipStep<L> step{node, uint32_t(a_.first_node + visit.sample.node), step_.number,
                                   step_.membership_size, total};
      a_.stepper == kCoxIngersollRoss ? step.prepare_cox_ingersoll_ross(rows[kRows])
                                      : step.euler(a_.stepper == kRiemannian);
    });
    if (a_.stepper == kCoxIngersollRoss)
      draw_cox_ingersoll_ross(a_, rows, a_.first_node + first_node, n_nodes, step_.number);
    each([&](const NodeView<L>& node, Visit& visit) { write_memberships(node, visit.sample.node); });
  }

  FASTREL_LANES void begin(const NodeView<L>& node) {
    for (int column = 0; column < a_.width; column += L::kCount) {
      FASTREL_UNROLL
      for (int row = 0; row < Model::kSummedRows; ++row) node.set(ScratchRow(row), column, Real{});
      node.set(kProbe, column, Model::probe(node, column));
      purity_ += L::load(node.own, column) * L::load(node.own, column);
    }
  }

  FASTREL_LANES void list_partners(const NodeView<L>& node, const PartnerSample& sample, Slots slots) const {
    Partners& partners = node.scratch.partners();
    for (int slot = 0; slot < slots.count; slot += L::kCount) {
      typename L::Index partner;
      Real weight;
      sample.list<L>(a_, slots.first + slot, partner, weight);
      if (a_.partners) {
        const auto at =
            lesser(L::indices(slots.first + slot), typename L::Word{} + uint32_t(sample.count() - 1));
        partner = L::gather(a_.partners + a_.partner_starts[sample.node], typename L::Index(at));
      }
      const Real activity =
          Model::kHasCorrections ? exponential(L::gather(a_.corrections, partner)) : Real{} + 1.f;
      L::store(partners.nodes, slot, partner);
      L::store(partners.weights, slot, weight);
      L::store(partners.activities, slot, activity * weight);
      L::store(partners.odds, slot, activity * node.activity);
      L::store(partners.gains, slot, Real{});
    }
    L::for_each(0, slots.count,
                [&](int slot) { L::prefetch(a_.memberships + a_.row(partners.nodes[slot]), a_.width); });
  }

  FASTREL_LANES void find_gains(const NodeView<L>& node, int count) const {
    Partners& partners = node.scratch.partners();
    for (int first = 0; first < count; first += L::kTile) {
      Real gains[L::kTile] = {};
      for (int column = 0; column < a_.width; column += L::kCount) {
        const Real probe = node.get(kProbe, column), factor = L::load(a_.factors, column);
        FASTREL_UNROLL
        for (int at = 0; at < L::kTile; ++at) {
          const Real partner = L::load(a_.memberships + a_.row(partners.nodes[first + at]), column);
          gains[at] += probe * Model::gain(partner, factor, partners.odds[first + at]);
        }
      }
      L::store_sums(partners.gains + first, gains);
    }
  }

  FASTREL_LANES void weigh_partners(Partners& partners, Visit& visit, Slots slots) {
    for (int slot = 0; slot < slots.count; slot += L::kCount) {
      const auto is_link = to_real(L::indices(slot)) < float(slots.n_links);
      const Real weight = L::load(partners.weights, slot), odds = L::load(partners.odds, slot);
      const Real base = Model::base(a_, odds),
                 excess = L::load(partners.gains, slot) * Model::gain_scale(base);
      const Real link = clamp(base + excess, 1e-25f, 1.f - 1e-6f), likelihood = is_link ? link : 1.f - link;
      const Real coefficient = quotient(weight, likelihood), base_slope = coefficient * base * (1.f - base);
      L::store(partners.gains, slot, coefficient * Model::gain_scale(base));
      L::store(partners.slopes, slot, coefficient * odds);
      L::store(partners.base_slopes, slot, base_slope);
      visit.link_bases += is_link ? coefficient * base : Real{};
      visit.non_link_excess += is_link ? Real{} : coefficient * excess;
      visit.base_slopes += is_link ? base_slope : -base_slope;
      // Rounding 1 - p would lose a small p.
      log_likelihood_ +=
          weight * ((is_link || link > 1e-3f) ? logarithm(likelihood) : -link * (1.f + 0.5f * link));
      expected_links_ += weight * link;
    }
  }

  FASTREL_LANES void accumulate(const NodeView<L>& node, Slots slots) const {
    int column = 0;
    for (; column + L::kColumns * L::kCount <= a_.width; column += L::kColumns * L::kCount)
      accumulate_columns<L::kColumns>(node, column, slots);
    for (; column < a_.width; column += L::kCount) accumulate_columns<1>(node, column, slots);
  }

  template <int kColumns>
  FASTREL_LANES static void accumulate_columns(const NodeView<L>& node, int column, Slots slots) {
    if (slots.n_links > 0) Model::template accumulate<true, kColumns>(node, column, 0, slots.n_links);
    if (slots.n_links < slots.count)
      Model::template accumulate<false, kColumns>(node, column, slots.n_links, slots.count);
  }

  // Leaves the memberships' gradient in the scratch rows, and steps r.
  FASTREL_LANES void finish_gradient(const NodeView<L>& node, Visit& visit) {
    const Slope slope = Model::finish(
        node, {L::sum(visit.link_bases), L::sum(visit.non_link_excess), L::sum(visit.base_slopes)});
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

  FASTREL_LANES void write_gradient(const NodeView<L>& node, int32_t index) const {
    for (int column = 0; column < a_.width; column += L::kCount) {
      L::store(a_.next_memberships + a_.row(index), column, node.get(kCounts, column));
      L::store(a_.rates + a_.row(index), column, node.get(kRates, column));
    }
  }

  FASTREL_LANES void write_memberships(const NodeView<L>& node, int32_t index) const {
    const float total = row_sum(node.scratch[kDraws]);
    // A node with few links can draw nothing but zeros; it stays where it was.
    const float* source = total > 1e-30f ? node.scratch[kDraws] : node.own;
    const float scale = total > 1e-30f ? reciprocal(total) : 1.f;
    float* next = a_.next_memberships + a_.row(index);
    for (int column = 0; column < a_.width; column += L::kCount)
      L::store(next, column, L::load(source, column) * scale);
    add_totals(next, node.activity);
    if (a_.membership_sums) {
      const float share = reciprocal(greater(row_sum(node.scratch[kMeans]), 1e-30f));
      for (int column = 0; column < a_.width; column += L::kCount) {
        node.add(a_.membership_sums + a_.row(index), column, node.get(kMeans, column) * share);
      }
      if (L::lane() == 0) a_.activity_sums[index] += node.activity;
    }
  }

  FASTREL_LANES float row_sum(const float* row) const {
    Real sum{};
    for (int column = 0; column < a_.width; column += L::kCount) sum += L::load(row, column);
    return L::sum(sum);
  }

  FASTREL_LANES void add_totals(const float* memberships, float activity) const {
    for (int column = 0; column < a_.width; column += L::kCount) {
      const Real weighted = L::load(memberships, column) * activity;
      NodeView<L>::add(sums_ + a_.row(kActivityRow), column, weighted);
      NodeView<L>::add(sums_ + a_.row(kSquaresRow), column, weighted * activity);
    }
  }

  const PairsArguments& a_;
  const PairsStep& step_;
  const Span nodes_;
  float *const memory_, *const sums_;
  const float precision_;  // of r's prior
  Real log_likelihood_{}, expected_links_{}, purity_{};
  float deviations_ = 0, squared_deviations_ = 0;
};

}  // namespace fastrel
