// The passes of a step, in order: the nodes, part by part; the parts' sums, fold by fold; the shared
// parameters. Parts and folds are fixed runs of nodes, so no sum depends on who computes it.
#pragma once

#include <utility>

#include "math/pairs_nodes.h"

namespace fastrel {

// The parts that a step covers, one to a task.
struct BatchParts {
  PairsArguments a;
  PairsStep step;

  int64_t count() const { return divide_up(a.parts().count() - step.batch, a.n_batches); }
  FASTREL_INLINE int64_t part_of(int64_t task) const { return task * a.n_batches + step.batch; }
};

// Each pass below has `count()` independent tasks, and a task runs on one group of lanes.
template <class Node, template <class> class Model>
struct VisitParts : BatchParts {
  int64_t n_scratch_floats() const { return Node::n_scratch_floats(a); }
  FASTREL_LANES void operator()(int64_t task, float* scratch) const {
    const int64_t part = part_of(task);
    PartPass<Node, Model<Node>>(a, step, part, scratch, a.part_sums + part * a.part_size()).run();
  }
};

// Names the partners that a visit will draw, so that a shard can fetch them. Spare room gets the node itself.
template <class L>
struct ListParts {
  PairsArguments a;

  int64_t count() const { return a.parts().count() - a.first_part; }
  int64_t n_scratch_floats() const { return L::kCount; }
  FASTREL_LANES void operator()(int64_t task, float* scratch) const {
    int32_t* const found = reinterpret_cast<int32_t*>(scratch);
    const Span nodes = a.parts()[a.first_part + task];
    for (int32_t node = int32_t(nodes.begin); node < nodes.end; ++node) {
      const auto sample = PartnerSample::at_step(a, node, a.first_step);
      int32_t* const listed = a.partners + a.partner_starts[node];
      const int room = int(a.partner_starts[node + 1] - a.partner_starts[node]);
      for (int first = 0; first < room; first += L::kCount) {
        typename L::Index partner;
        typename L::Real weight;
        sample.list<L>(a, first, partner, weight);
        L::store(found, 0, partner);
        L::for_each(0, lesser(int(L::kCount), room - first), [&](int at) { listed[first + at] = found[at]; });
      }
    }
  }
};

// Copies the batch's new state over the old.
template <class L>
struct CommitParts {
  PairsArguments a;
  int batch;

  int64_t count() const { return divide_up(a.parts().count() - batch, a.n_batches); }
  FASTREL_LANES void operator()(int64_t task) const {
    const Span nodes = a.parts()[task * a.n_batches + batch];
    for (int64_t at = nodes.begin * a.node_width; at < nodes.end * a.node_width; at += L::kCount)
      L::store(a.memberships + at, 0, L::load(a.next_memberships + at, 0));
    L::for_each(0, int(nodes.size()), [&](int offset) {
      a.corrections[nodes.begin + offset] = a.next_corrections[nodes.begin + offset];
    });
  }
};

template <class L>
struct FoldParts {
  PairsArguments a;
  int batch;

  int64_t count() const { return a.n_folds() * (a.part_size() / L::kCount); }
  FASTREL_LANES void operator()(int64_t task) const {
    const int64_t size = a.part_size(), fold = task * L::kCount / size, column = task * L::kCount % size;
    // The totals are over all nodes. The rest is estimated from the batch.
    const int spacing = column < a.row(kScalarRow) ? 1 : a.n_batches;
    const int begin = int(fold) * kFoldParts,
              end = int(lesser<int64_t>(begin + kFoldParts, a.parts().count()));
    const int first_moved = begin + (batch + a.n_batches - begin % a.n_batches) % a.n_batches;
    if (spacing < a.n_batches && first_moved >= end) return;  // No node here moved, so the totals stand.
    typename L::Real sum{};
    FASTREL_UNROLL_BY(16)
    for (int part = spacing == 1 ? begin : first_moved; part < end; part += spacing)
      sum += L::load(a.part_sums + part * size + column, 0);
    L::store(a.fold_sums + fold * size + column, 0, sum * float(spacing));
  }
};

// A task for each row of totals or strengths, and one for the scalars; an entry to a lane.
template <class L>
struct FinishStep {
  PairsArguments a;
  PairsStep step;

  int64_t count() const { return int64_t(a.n_strength_rows() + 1) * (a.width / L::kCount) + 1; }
  FASTREL_LANES void operator()(int64_t task) const {
    const int row = int(task * L::kCount / a.width), first = int(task * L::kCount % a.width);
    if (row > a.n_strength_rows()) {
      if (L::lane() == 0 && step.task != PairsStep::kTotals) finish_scalars();
      return;
    }
    L::for_each(0, lesser(int(L::kCount), a.n_groups - first), [&](int offset) {
      row < a.n_strength_rows() ? finish_strength(row, first + offset) : finish_totals(first + offset);
    });
  }

 private:
  FASTREL_LANES float total(int row, int column) const {
    const float* sums = a.fold_sums + a.row(row) + column;
    const int n_folds = int(a.n_folds());
    double sum = 0;
    FASTREL_UNROLL_BY(16)
    for (int fold = 0; fold < n_folds; ++fold) sum += sums[fold * a.part_size()];
    return float(sum);
  }

  FASTREL_LANES void finish_totals(int group) const {
    a.totals[group] = total(kActivityRow, group);
    a.totals[a.width + group] = (total(kSquaresRow, group) + 1e-30f) / (a.totals[group] + 1e-30f);
  }

  // Each pair is met from both of its ends, and q_kl is q_lk.
  FASTREL_LANES float slope(int first_row, int row, int column) const {
    const bool is_mirrored = a.likelihood == kFull && row != column;
    return 0.5f * (total(first_row + row, column) + (is_mirrored ? total(first_row + column, row) : 0.f));
  }

  FASTREL_LANES void finish_strength(int row, int column) const {
    const int64_t at = a.row(row) + column;
    const bool has_corrections = a.likelihood == kDegreeCorrected;
    float strength = a.strengths[at];
    if (step.task != PairsStep::kTotals) {
      float curvature = slope(kSlopeRows + a.n_strength_rows(), row, column),
            gradient = slope(kSlopeRows, row, column) - curvature;
      if (has_corrections) {
        gradient -= strength / (a.strength_prior * a.strength_prior);
      } else {
        const float link = a.factors[at], no_link = reciprocal(1.f + exponential(strength));
        gradient = link * no_link * gradient + a.strength_prior * no_link - link;
        curvature *= link * no_link;
      }
      if (step.task == PairsStep::kGradient) {
        a.strength_gradient[at] = gradient;
        a.strength_gradient[a.row(a.n_strength_rows()) + at] = curvature;
        return;
      }
      const float expected_links =
          float(a.n_links) / a.n_groups / (a.likelihood == kFull && row != column ? a.n_groups : 1);
      const Philox<uint32_t> random(a.key, uint32_t(greater(row, column)), uint32_t(lesser(row, column)),
                                    kForStrength, step.number);
      // Full damping, since all nodes move at the same time and answer the same misfit.
      strength += langevin(step.size / (expected_links + 1.f), gradient, curvature, random.normal());
      strength = has_corrections ? lesser(greater(strength, -strength), 40.f) : clamp(strength, -30.f, 14.f);
      a.strengths[at] = strength;
    }
    a.factors[at] = has_corrections ? exponential(strength) : reciprocal(1.f + exponential(-strength));
  }

  FASTREL_LANES void finish_scalars() const {
    const float mean = a.degree_prior[0], log_spread = a.degree_prior[1], n_nodes = float(a.n_nodes);
    for (int scalar = 0; scalar < kDeviations; ++scalar) step.trace[scalar] = total(kScalarRow, scalar);
    step.trace[kDeviations] = mean;
    step.trace[kSquaredDeviations] = exponential(log_spread);
    if (a.likelihood != kDegreeCorrected) return;
    const float precision = exponential(-2.f * log_spread),
                squares = precision * total(kScalarRow, kSquaredDeviations);
    const float mean_precision = 1.f / (a.mean_prior * a.mean_prior),
                spread_precision = 1.f / (a.spread_prior * a.spread_prior);
    const float by_mean = precision * total(kScalarRow, kDeviations) - mean_precision * mean;
    const float by_spread = squares - n_nodes - spread_precision * log_spread;
    if (step.task == PairsStep::kGradient) {
      a.prior_gradient[0] = by_mean;
      a.prior_gradient[1] = by_spread;
      return;
    }
    float first, second;
    Philox<uint32_t>(a.key, 0, 0, kForPrior, step.number).normals(first, second);
    a.degree_prior[0] =
        mean + langevin(step.size / (n_nodes * precision + mean_precision), by_mean, 0.f, first);
    a.degree_prior[1] = clamp(
        log_spread + langevin(step.size / (2.f * n_nodes + spread_precision), by_spread, squares, second),
        -5.f, 3.f);
  }
};

// `Run` has `nodes(pass)` for the pass that needs scratch memory, and `tasks(pass)` for the others.
template <class L, class Run>
struct PairsSchedule {
  template <template <class> class Model>
  static void visit_rows(const PairsArguments& a, const PairsStep& step) {
    a.n_slots ? Run::nodes(VisitParts<SparseNode<L>, Model>{{a, step}})
              : Run::nodes(VisitParts<DenseNode<L>, Model>{{a, step}});
  }

  static void visit(const PairsArguments& a, const PairsStep& step) {
    switch (a.likelihood) {
      case kDegreeCorrected:
        visit_rows<DegreeCorrected>(a, step);
        break;
      case kAssortative:
        visit_rows<Assortative>(a, step);
        break;
      default:
        Run::nodes(VisitParts<DenseNode<L>, Full>{{a, step}});
    }
  }

  static void pass(const PairsArguments& a, const PairsStep& step) {
    visit(a, step);
    Run::tasks(FoldParts<L>{a, step.batch});
    Run::tasks(FinishStep<L>{a, step});
  }

  static void prepare(PairsArguments a) {
    a.n_batches = 1;
    pass(a, {PairsStep::kTotals, 0, 0, 0, 0, nullptr});
  }

  // With one batch, a pass that starts at a later part is that part's batch.
  static void stage(const PairsArguments& a) {
    const PairsStep step = a.n_steps ? PairsStep{PairsStep::kMove, a.first_step,    a.first_part,
                                                 a.step_sizes[0],  a.step_sizes[1], a.trace}
                                     : PairsStep{PairsStep::kTotals, 0, a.first_part, 0, 0, nullptr};
    if (a.stage == kListPartners) Run::nodes(ListParts<L>{a});
    if (a.stage == kVisitNodes) visit(a, step);
    if (a.stage == kFoldSums) Run::tasks(FoldParts<L>{a, 0});
    if (a.stage == kFinishStep) Run::tasks(FinishStep<L>{a, step});
  }

  static int batch_of(const PairsArguments& a, uint32_t step) {
    return int(Philox<uint32_t>(a.key, 0, 0, kForBatch, step).words[0] % uint32_t(a.n_batches));
  }

  static void gradient(const PairsArguments& a) {
    prepare(a);
    pass(a, {PairsStep::kGradient, a.first_step, batch_of(a, a.first_step), 0, 0, a.trace});
  }

  static void steps(const PairsArguments& given) {
    prepare(given);
    PairsArguments a = given;
    for (int index = 0; index < a.n_steps; ++index) {
      const uint32_t number = a.first_step + uint32_t(index);
      const int batch = batch_of(a, number);
      pass(a, {PairsStep::kMove, number, batch, a.step_sizes[2 * index], a.step_sizes[2 * index + 1],
               a.trace + int64_t(index) * kScalars});
      // When all nodes move, the two buffers trade places, as long as the result ends in the caller's.
      if (a.n_batches > 1 || (index + 1 == a.n_steps && a.memberships == given.memberships)) {
        Run::tasks(CommitParts<L>{a, batch});
      } else {
        std::swap(a.memberships, a.next_memberships);
        std::swap(a.corrections, a.next_corrections);
      }
    }
  }
};

}  // namespace fastrel
