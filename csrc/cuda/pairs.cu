// The node-pair kernel's traversals, with a part of the nodes to a warp.
//
// Reading the partners' rows is the work that cannot be avoided, and it goes at the memory's speed only if
// many rows are in flight, which takes a kernel of few registers. So where the caller gives room for the
// lists, a visit is three kernels: `ListPartners`, `GatherGradients` and `StepNodes`. Otherwise one kernel
// does all three.
#include "cuda/pairs_gather.h"

namespace fastrel {
namespace {

// A warp draws one node's partners, and looks up their activities.
struct ListPartners {
  static constexpr int kThreads = kPairWarps * kWarp, kBlocksPerSm = kPairBlocksPerSm;
  BatchParts visit;

  FASTREL_DEVICE void operator()() const {
    const PairsArguments& a = visit.a;
    const int64_t task = task_of_warp();
    const int64_t row =
        (visit.part_of(task >> a.part_bits) << a.part_bits) + (task & ((1 << a.part_bits) - 1));
    if (row >= a.last_row) return;
    const int32_t node = int32_t(row);
    const auto sample = PartnerSample::at_step(a, node, visit.step.number);
    ListedPartner* const listed = static_cast<ListedPartner*>(a.listed) + a.partner_starts[node];
    const int room = int(a.partner_starts[node + 1] - a.partner_starts[node]);
    for (int first = 0; first < room; first += kWarp) {
      int32_t partner;
      float weight;
      sample.list_rows<WarpLanes>(a, first, partner, weight);
      const float activity = weight > 0.f ? exponential(a.corrections[partner]) : 1.f;
      if (first + lane_index() < room) listed[first + lane_index()] = {partner, weight, activity};
    }
  }
};

// A dense node whose gradient `GatherGradients` has left in the arrays.
struct GatheredNode : DenseNode<WarpLanes> {
  using DenseNode::DenseNode;
  static constexpr bool kIsGathered = true;

  FASTREL_DEVICE Slope load_gradient() const {
    const int64_t start = a.node_row(index), next = index + 1 < a.last_row ? start + width : start;
    for (int column = 0; column < width; column += kWarp) {
      set(kCounts, column, Lanes::load(a.next_memberships + start, column));
      set(kRates, column, Lanes::load(a.rates + start, column));
    }
    Lanes::prefetch(a.memberships + next, width);
    Lanes::prefetch(a.next_memberships + next, width);
    Lanes::prefetch(a.rates + next, width);
    return static_cast<const Slope*>(a.correction_slopes)[index];
  }
};

// A warp steps one part's nodes. Their sums stay in shared memory until the end.
template <template <class> class Model>
struct StepNodes {
  static constexpr int kThreads = kPairWarps * kWarp,
                       kBlocksPerSm = kPairBlocksPerSm - 1;  // or it would spill
  BatchParts visit;

  FASTREL_INLINE int64_t floats_per_warp() const {
    return visit.a.part_size() + GatheredNode::n_scratch_floats(visit.a);
  }

  FASTREL_DEVICE void operator()() const {
    const PairsArguments& a = visit.a;
    const int64_t part = visit.part_of(task_of_warp());
    if (part >= a.parts().count()) return;
    float *const sums = shared_memory<float>() + warp_index() * floats_per_warp(), *const result =
                                                                                       a.part_sums +
                                                                                       part * a.part_size();
    PartPass<GatheredNode, Model<GatheredNode>>(a, visit.step, part, sums + a.part_size(), sums).run();
    sync_warp();
    const auto copy = [&](int at) { result[at] = sums[at]; };
    const int scalars = int(a.row(kScalarRow));
    WarpLanes::for_each(0, scalars, copy);
    WarpLanes::for_each(scalars + kDeviations, scalars + kScalars, copy);
  }
};

template <template <class> class Model>
void visit_in_three(const VisitParts<DenseNode<WarpLanes>, Model>& visit) {
  const PairsArguments& a = visit.a;
  const auto run = [&](int64_t n_warps, size_t shared_bytes, const auto& body) {
    launch_blocks(a.launch, divide_up(n_warps, kPairWarps), shared_bytes, body);
  };
  const auto gather = [&](const auto& body) {
    run(visit.count(), sizeof(typename std::decay_t<decltype(body)>::Shared), body);
  };
  if (visit.step.task != PairsStep::kTotals) {
    run(visit.count() << a.part_bits, 0, ListPartners{visit});
    if (a.width <= 32) {
      gather(GatherGradients<Model, 8, 1>{visit});
    } else if (a.width <= 64) {
      gather(GatherGradients<Model, 16, 1>{visit});
    } else if (a.width <= 128) {
      gather(GatherGradients<Model, 32, 1>{visit});
    } else {
      gather(GatherGradients<Model, 32, 2>{visit});
    }
  }
  const StepNodes<Model> step{visit};
  run(visit.count(), size_t(kPairWarps * step.floats_per_warp()) * sizeof(float), step);
}

template <class Pass>
struct NodesBody {
  static constexpr int kThreads = kWarp, kBlocksPerSm = 16;  // the most that sm_75 and sm_86 hold
  Pass pass;
  FASTREL_DEVICE void operator()() const { pass(block_index(), shared_memory<float>()); }
};

template <class Pass>
struct TasksBody {
  static constexpr int kThreads = kWarp, kBlocksPerSm = 1;
  Pass pass;
  FASTREL_DEVICE void operator()() const { pass(block_index()); }
};

struct Warps {
  template <class Pass>
  static void nodes(const Pass& pass) {
    if constexpr (std::is_same_v<Pass, VisitParts<DenseNode<WarpLanes>, DegreeCorrected>> ||
                  std::is_same_v<Pass, VisitParts<DenseNode<WarpLanes>, Assortative>>) {
      if (pass.a.listed) return visit_in_three(pass);
    }
    launch_blocks(pass.a.launch, pass.count(), size_t(pass.n_scratch_floats()) * sizeof(float),
                  NodesBody<Pass>{pass});
  }

  template <class Pass>
  static void tasks(const Pass& pass) {
    launch_blocks(pass.a.launch, pass.count(), 0, TasksBody<Pass>{pass});
  }
};

}  // namespace

void pairs_steps(const PairsArguments& a) { PairsSchedule<WarpLanes, Warps>::steps(a); }
void pairs_gradient(const PairsArguments& a) { PairsSchedule<WarpLanes, Warps>::gradient(a); }
void pairs_stage(const PairsArguments& a) { PairsSchedule<WarpLanes, Warps>::stage(a); }

}  // namespace fastrel
