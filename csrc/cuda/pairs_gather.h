// The gradients of nodes with dense rows, from partners that are already listed.
//
// A few lanes share a node, each with four consecutive communities, so a partner's row is one 128-bit load
// for each lane. The row stays in registers while the lanes add up the pair's probability, and then goes into
// the sums.
#pragma once

#include "cuda/pairs_lanes.h"

namespace fastrel {

// Eight blocks of four warps leave each thread 64 registers.
constexpr int kPairWarps = 4, kPairBlocksPerSm = 8;

FASTREL_DEVICE int64_t task_of_warp() { return int64_t(block_index()) * kPairWarps + warp_index(); }

// Spare room, and a pick that is no non-link, have the weight zero.
struct ListedPartner {
  int32_t row;
  float weight, activity;
};

struct alignas(16) Four {
  float value[4];
};

// The `kLanes` lanes that share a node. To the likelihoods, each lane's own columns are a whole row.
template <int kLanes>
struct NodeLanes {
  using Real = float;
  static constexpr int kCount = 1;

  FASTREL_DEVICE static int lane() { return thread_index() & (kLanes - 1); }
  FASTREL_DEVICE static float load(const float* row, int column) { return row[column]; }
  FASTREL_DEVICE static float rough_reciprocal(float x) { return reciprocal(x); }

  FASTREL_DEVICE static float sum(float x) {
    FASTREL_UNROLL
    for (int distance = 1; distance < kLanes; distance *= 2) x += shuffle_xor(x, distance);
    return x;
  }

  // Over the nodes that the warp has at a time.
  FASTREL_DEVICE static int most(int x) {
    FASTREL_UNROLL
    for (int distance = kLanes; distance < kWarp; distance *= 2) x = greater(x, shuffle_xor(x, distance));
    return x;
  }
};

// One lane's columns of a node: `kFours` runs of four. Sums that outlast a loop are in shared memory.
template <int kLanes, int kFours>
struct NodeColumns {
  using Lanes = NodeLanes<kLanes>;
  static constexpr int width = 4 * kFours, kThreads = kPairWarps * kWarp;
  // The node's scratch rows but the probe, then the part's slopes for links and for non-links.
  static constexpr int kPartSlopes = kProbe;
  using Rows = float[kPartSlopes + 2][width][kThreads];
  using Columns = float[width];

  const PairsArguments& a;
  Rows& rows;
  float activity = 0;
  Columns own = {}, factors = {}, totals = {}, typical = {};

  FASTREL_DEVICE float& at(int row, int column) const { return rows[row][column][thread_index()]; }
  FASTREL_DEVICE float get(ScratchRow row, int column) const { return at(row, column); }
  FASTREL_DEVICE void set(ScratchRow row, int column, float x) const { at(row, column) = x; }
  FASTREL_DEVICE void add_to(ScratchRow row, int column, float x) const { at(row, column) += x; }
  FASTREL_DEVICE void add_to_part(int, int, int column, float links, float non_links) const {
    at(kPartSlopes, column) += links;
    at(kPartSlopes + 1, column) += non_links;
  }

  FASTREL_DEVICE void clear(int first_row, int last_row) const {
    FASTREL_UNROLL
    for (int i = first_row * width; i < last_row * width; ++i) at(i / width, i % width) = 0;
  }

  // Columns past the row's end, and those of a row that does not exist, read as zero.
  FASTREL_DEVICE void load(Columns& columns, const float* row, bool exists = true) const {
    FASTREL_UNROLL
    for (int four = 0; four < kFours; ++four) {
      const int first = 4 * (four * kLanes + Lanes::lane());
      const Four values = exists && first < a.width ? *reinterpret_cast<const Four*>(row + first) : Four{};
      FASTREL_UNROLL
      for (int i = 0; i < 4; ++i) columns[4 * four + i] = values.value[i];
    }
  }

  FASTREL_DEVICE void store(float* target, int row) const {
    FASTREL_UNROLL
    for (int four = 0; four < kFours; ++four) {
      const int first = 4 * (four * kLanes + Lanes::lane()), i = 4 * four;
      if (first < a.width)
        *reinterpret_cast<Four*>(target +
                                 first) = {{at(row, i), at(row, i + 1), at(row, i + 2), at(row, i + 3)}};
    }
  }
};

// A warp takes one part, 32 / kLanes nodes at a time. Its lanes keep in step, so all loop as long as the node
// with the most partners needs.
template <template <class> class Likelihood, int kLanes, int kFours>
struct GatherGradients {
  static constexpr int kThreads = kPairWarps * kWarp, kBlocksPerSm = kPairBlocksPerSm / kFours;
  using Node = NodeColumns<kLanes, kFours>;
  using Model = Likelihood<Node>;
  using L = typename Node::Lanes;
  using Columns = typename Node::Columns;
  using Pair = WeighedPair<Model, float, bool>;

  // What a lane has worked out about one partner, for all of the node's lanes to read.
  struct alignas(16) Staged {
    float odds, base, weight, activity;
  };

  struct Shared {
    Staged partners[kThreads];
    int32_t partner_rows[kThreads];  // negative if there is none
    float gains[kThreads];
    PairSums<float> pairs[kThreads];
    float scalars[kDeviations][kThreads];
    typename Node::Rows rows;
  };

  BatchParts visit;

  FASTREL_DEVICE static Shared& shared() { return *shared_memory<Shared>(); }
  FASTREL_DEVICE static float& scalar(int which) { return shared().scalars[which][thread_index()]; }

  FASTREL_DEVICE void operator()() const {
    const PairsArguments& a = visit.a;
    const int64_t part = visit.part_of(task_of_warp());
    if (part >= a.parts().count()) return;
    Node node{a, shared().rows};
    node.clear(Node::kPartSlopes, Node::kPartSlopes + 2);
    scalar(kLogLikelihood) = scalar(kExpectedLinks) = scalar(kPurity) = 0;
    node.load(node.factors, a.factors);
    const int32_t end = int32_t(a.parts()[part].end);
    for (int32_t first = int32_t(a.parts()[part].begin); first < end; first += kWarp / kLanes) {
      const int32_t index = first + lane_index() / kLanes;
      find_gradient(node, lesser(index, end - 1), index < end);
    }
    write_sums(node, a.part_sums + visit.part_of(task_of_warp()) * a.part_size());
  }

  FASTREL_DEVICE void find_gradient(Node& node, int32_t index, bool exists) const {
    const PairsArguments& a = visit.a;
    node.activity = Model::kHasCorrections ? exponential(a.corrections[index]) : 1.f;
    node.load(node.own, a.memberships + a.node_row(index), exists);
    node.clear(0, Model::kSummedRows);
    Columns probe;
    FASTREL_UNROLL
    for (int column = 0; column < Node::width; ++column) {
      probe[column] = Model::probe(node, column);
      scalar(kPurity) += node.own[column] * node.own[column];
    }

    const ListedPartner* listed = static_cast<const ListedPartner*>(a.listed) + a.partner_starts[index];
    const int room = exists ? int(a.partner_starts[index + 1] - a.partner_starts[index]) : 0;
    const int n_links =
        exists ? int(lesser<int64_t>(a.offsets[index + 1] - a.offsets[index], a.max_links)) : 0;
    PairSums<float>& pairs = shared().pairs[thread_index()] = {};
    add_partners<true>(node, probe, listed, n_links);
    add_partners<false>(node, probe, listed + n_links, room - n_links);

    // Read again, so that these hold no registers during the loops.
    node.load(node.own, a.memberships + a.node_row(index), exists);
    node.load(node.totals, a.totals);
    node.load(node.typical, a.totals + a.width);
    const Slope slope = Model::finish(node, pairs.template total<L>());
    if (!exists) return;
    node.store(a.next_memberships + a.node_row(index), kCounts);
    node.store(a.rates + a.node_row(index), kRates);
    if (L::lane() == 0) static_cast<Slope*>(a.correction_slopes)[index] = slope;
  }

  template <bool kLinks>
  FASTREL_DEVICE void add_partners(const Node& node, const Columns& probe, const ListedPartner* listed,
                                   int count) const {
    const PairsArguments& a = visit.a;
    const int first_lane = thread_index() - L::lane();
    const auto load_row = [&](Columns& row, int slot) {
      const int32_t partner = shared().partner_rows[first_lane + slot];
      node.load(row, RowView<const float>(a.memberships, a.width).at(partner, 0), partner >= 0);
    };
    typename Model::ColumnSums sums[Node::width];
    for (int first = 0, most = L::most(count); first < most; first += kLanes) {
      stage(node, first + L::lane() < count ? listed[first + L::lane()] : ListedPartner{0, 0.f, 1.f});
      Columns row, next;
      load_row(next, 0);
      const int n_slots = lesser(kLanes, most - first);
      FASTREL_UNROLL_BY(1)
      for (int slot = 0; slot < n_slots; ++slot) {
        FASTREL_UNROLL
        for (int column = 0; column < Node::width; ++column) row[column] = next[column];
        if (slot + 1 < n_slots) load_row(next, slot + 1);
        const Staged partner = shared().partners[first_lane + slot];
        float gain = 0;
        FASTREL_UNROLL
        for (int column = 0; column < Node::width; ++column)
          gain += probe[column] * Model::gain(row[column], node.factors[column], partner.odds);
        gain = L::sum(gain);
        if (slot == L::lane()) shared().gains[thread_index()] = gain;
        const auto weights =
            Pair(kLinks, partner.weight, partner.base, gain).row_weights(partner.odds, partner.activity);
        FASTREL_UNROLL
        for (int column = 0; column < Node::width; ++column)
          sums[column].add(row[column], node.factors[column], weights);
      }
      // Each lane finishes the pair that it staged, so that the logarithm is not taken by all of them.
      const Staged own = shared().partners[thread_index()];
      const Pair pair(kLinks, own.weight, own.base, shared().gains[thread_index()]);
      shared().pairs[thread_index()].add(pair);
      scalar(kLogLikelihood) += pair.weight * pair.log_likelihood();
      scalar(kExpectedLinks) += pair.weight * pair.link;
    }
    FASTREL_UNROLL
    for (int column = 0; column < Node::width; ++column)
      sums[column].add_to(node, column, node.factors[column], kLinks);
  }

  FASTREL_DEVICE void stage(const Node& node, const ListedPartner& partner) const {
    const PairsArguments& a = visit.a;
    FASTREL_UNROLL
    for (int column = 0; column < kLanes * Node::width; column += kWarp) {
      if (partner.weight > 0.f && column < a.width)
        prefetch(a.memberships + a.node_row(partner.row) + column);
    }
    const float odds = node.activity * partner.activity;
    sync_warp();
    shared().partners[thread_index()] = {odds, Model::base(a, odds), partner.weight,
                                         partner.weight * partner.activity};
    shared().gains[thread_index()] = 0;
    shared().partner_rows[thread_index()] = partner.weight > 0.f ? partner.row : -1;
    sync_warp();
  }

  // The nodes that ran side by side are added in a fixed order.
  FASTREL_DEVICE void write_sums(const Node& node, float* sums) const {
    const PairsArguments& a = visit.a;
    for (int side = 0; side < 2; ++side) {
      const int row = Node::kPartSlopes + side;
      for (int column = 0; column < Node::width; ++column)
        node.at(row, column) = WarpLanes::sum(node.at(row, column), kLanes);
      if (lane_index() < kLanes) node.store(sums + a.row(kSlopeRows + side), row);
    }
    for (int which = 0; which < kDeviations; ++which) {
      // Each pair is met from both of its ends.
      const float total = WarpLanes::sum(scalar(which)) / (which == kPurity ? float(a.n_nodes) : 2.f);
      if (lane_index() == 0) sums[a.row(kScalarRow) + which] = total;
    }
  }
};

}  // namespace fastrel
