// The gated layer's traversals: a part of the rows to a block, and a channel to a thread.
#include "cuda/mma.h"
#include "math/gated_schedule.h"

namespace fastrel {
namespace {

constexpr int kTileEdges = 16;
constexpr int kFusedWidth = 64;

// A thread's column. One past the width reads the last column instead, and writes nothing.
struct Column {
  using Value = float;
  uint32_t index;
  bool writes;

  FASTREL_DEVICE Column(int column, int64_t width)
      : index(uint32_t(lesser(column, int(width) - 1))), writes(column < width) {}

  FASTREL_DEVICE Column writing_if(bool condition) const {
    Column copy = *this;
    copy.writes &= condition;
    return copy;
  }

  template <class T>
  FASTREL_INLINE float load(RowView<T> rows, int64_t row) const {
    return *rows.at(row, index);
  }

  FASTREL_INLINE void store(RowView<float> rows, int64_t row, float x) const {
    store_if(writes, rows.at(row, index), x);
  }
};

// A tile's products with C, on tensor cores. Each warp makes the columns that its own threads hold.
template <class Precision, int kWidth, Product kProduct>
class TileProducts {
 public:
  static constexpr bool kAfter = kProduct == Product::kAfter;
  static constexpr int kStride = kWidth + 4;  // spreads the fragments' rows over the banks

  struct Shared {
    uint32_t weight[kWidth][kStride];  // [output][input] of this product
    uint32_t rows[kTileEdges][kStride];
    uint32_t states[kAfter ? kTileEdges : 1][kStride];
    float out[kTileEdges][kWidth + 8];
  };

  FASTREL_DEVICE TileProducts(const GatedArguments& a, Column at, Shared& shared) : shared_(shared) {
    FASTREL_UNROLL_BY(8)
    for (int row = 0; row < kWidth; ++row) {
      const uint32_t word = prepare(row < a.width && at.writes ? at.load(a.rows(a.edge_weight), row) : 0.f);
      (kAfter ? shared.weight[thread_index()][row] : shared.weight[row][thread_index()]) = word;
    }
  }

  FASTREL_DEVICE void set_row(int t, float x) { shared_.rows[t][thread_index()] = prepare(x); }
  FASTREL_DEVICE void set_state(int t, float x) { shared_.states[t][thread_index()] = prepare(x); }
  FASTREL_DEVICE float& out(int t) { return shared_.out[t][thread_index()]; }

  // out = rows · weightᵀ; after the pass, added to what `out` holds.
  FASTREL_DEVICE void multiply() {
    const int lane = lane_index(), first = warp_index() * kWarp;
    Sums sums[4] = {};
    FASTREL_UNROLL
    for (int word = 0; word < kWidth; word += 16) {
      const uint32_t* row = &shared_.rows[lane % 16][word + lane / 16 * 4];
      const Words a0 = load_matrices(row), a1 = load_matrices(row + 8);
      FASTREL_UNROLL
      for (int n = 0; n < 4; ++n) {
        const Words b = load_two_steps(shared_.weight + first + 8 * n, word);
        Precision::multiply(sums[n], a0, b.word[0], b.word[1]);
        Precision::multiply(sums[n], a1, b.word[2], b.word[3]);
      }
    }
    FASTREL_UNROLL
    for (int i = 0; i < 16; ++i) {
      float& target =
          shared_.out[fragment_row() + i % 4 / 2 * 8][first + i / 4 * 8 + 2 * fragment_column() + i % 2];
      target = sums[i / 4].value[i % 4] + (kAfter ? target : 0.f);
    }
    sync_warp();
  }

  // outer += rowsᵀ · states. Edges 2t and 2t + 1 stand in for words t and t + 4: no two lanes share a bank.
  FASTREL_DEVICE void add_outer_product() {
    const int g = fragment_row(), first = warp_index() * kWarp + g;
    FASTREL_UNROLL
    for (int step = 0; step < kTileEdges; step += 8) {
      const int edge = step + 2 * fragment_column();
      const uint32_t *even = shared_.rows[edge] + first, *odd = shared_.rows[edge + 1] + first;
      const Words a[2] = {{{even[0], even[8], odd[0], odd[8]}}, {{even[16], even[24], odd[16], odd[24]}}};
      FASTREL_UNROLL
      for (int n = 0; n < kWidth / 8; ++n) {
        const uint32_t b0 = shared_.states[edge][8 * n + g], b1 = shared_.states[edge + 1][8 * n + g];
        Precision::multiply(outer_[0][n], a[0], b0, b1);
        Precision::multiply(outer_[1][n], a[1], b0, b1);
      }
    }
  }

  FASTREL_DEVICE void store_outer_product(float* target, int64_t width) const {
    FASTREL_UNROLL
    for (int n = 0; n < kWidth / 8; ++n) {
      FASTREL_UNROLL
      for (int i = 0; i < 8; ++i) {
        const int row = warp_index() * kWarp + i / 2 * 8 + fragment_row();
        const int column = 8 * n + 2 * fragment_column() + i % 2;
        if (row < width && column < width) target[row * width + column] = outer_[i / 4][n].value[i % 4];
      }
    }
  }

 private:
  FASTREL_DEVICE static uint32_t prepare(float x) { return Precision::prepare(bit_cast<uint32_t>(x)); }

  Shared& shared_;
  Sums outer_[2][kWidth / 8] = {};
};

struct NoProducts {
  struct Shared {};
  FASTREL_DEVICE NoProducts(const GatedArguments&, Column, Shared&) {}
};

template <class Pass, int kWidth, class Products>
struct WalkEdges {
  static constexpr int kThreads = kWidth, kBlocksPerSm = 384 / kThreads;
  static constexpr bool kBefore = Pass::kProduct == Product::kBefore,
                        kAfter = Pass::kProduct == Product::kAfter;
  // The edges whose loads are in flight together.
  static constexpr int kBatch = kBefore ? kTileEdges : kTileEdges / 2;
  Pass pass;

  struct Shared {
    Edge edges[2][kTileEdges];  // this tile's and the next one's, in turn
    alignas(16) typename Products::Shared products;
  };

  FASTREL_DEVICE void operator()() const {
    const GatedArguments& a = pass.a;
    Shared& shared = *shared_memory<Shared>();
    const int n_column_blocks = int(divide_up(a.width, kWidth)), part = block_index() / n_column_blocks;
    const Column at(block_index() % n_column_blocks * kWidth + thread_index(), a.width);
    const Span span = a.edge_parts()[part];
    const auto edge_of_lane = [&](int64_t step) {
      step += lane_index() % kTileEdges;
      Edge edge = pass.walk().edge(lesser(step, span.end - 1), span);
      if (step >= span.end) edge.flush = Edge::kHold;  // A short tile repeats its last edge, to no effect.
      return edge;
    };
    const auto constants = pass.constants(at);
    Products products(a, at, shared.products);
    EdgeSums<Pass, float> sums{};

    if (thread_index() < kTileEdges) shared.edges[0][thread_index()] = edge_of_lane(span.begin);
    Edge next = edge_of_lane(span.begin + kTileEdges);
    int turn = 0;
    for (int64_t step = span.begin; step < span.end; step += kTileEdges, turn ^= 1) {
      sync_block();
      if (thread_index() < kTileEdges) shared.edges[turn ^ 1][thread_index()] = next;
      next = edge_of_lane(step + 2 * kTileEdges);

      const Edge* edges = shared.edges[turn];
      const int count = span.count_from(step, kTileEdges);
      FASTREL_UNROLL_BY(1)
      for (int first = 0; first < kTileEdges; first += kBatch) {
        decltype(pass.load(at, next)) in[kBatch];
        FASTREL_UNROLL
        for (int i = 0; i < kBatch; ++i) in[i] = pass.load(at, edges[first + i]);
        if constexpr (kBefore) {
          FASTREL_UNROLL
          for (int t = 0; t < kTileEdges; ++t) products.set_row(t, in[t].edge);
          sync_block();
          products.multiply();
        }
        // No branch in this loop, so that the edges' arithmetic overlaps.
        EdgeTerms<float> terms[kBatch];
        FASTREL_UNROLL
        for (int i = 0; i < kBatch; ++i) {
          const int t = first + i;
          if constexpr (kBefore) in[i].product = products.out(t);
          terms[i] = pass.apply(at.writing_if(t < count), constants, edges[t], in[i]);
          if (t < count) sums.add_to_columns(terms[i], t == 0 && step == span.begin);
          if constexpr (kAfter) {
            products.set_row(t, t < count ? terms[i].second : 0.f);
            products.set_state(t, in[i].edge);
            products.out(t) = terms[i].grad_edge;
          }
        }
        FASTREL_UNROLL
        for (int i = 0; i < kBatch; ++i) {
          sums.add_to_row(terms[i]);
          if (edges[first + i].flush != Edge::kHold) sums.flush_row(pass, at, edges[first + i], part);
        }
      }
      if constexpr (kAfter) {
        sync_block();
        products.multiply();
        FASTREL_UNROLL
        for (int t = 0; t < kTileEdges; ++t) {
          at.writing_if(t < count).store(a.rows(a.grad_edges), edges[t].id, products.out(t));
        }
        products.add_outer_product();
      }
    }
    sums.store_columns(a, at, part);
    if constexpr (kAfter) products.store_outer_product(a.outer_sums + part * a.width * a.width, a.width);
  }
};

// A block takes 32 columns of a part, and its warps take the rows in turn.
template <class Pass>
struct WalkRows {
  static constexpr int kWarps = 8, kBatch = 4, kThreads = kWarps * kWarp, kBlocksPerSm = 4;
  using Shared = ColumnSums<float>[kWarps][kWarp];
  Pass pass;

  FASTREL_DEVICE void operator()() const {
    const int n_column_blocks = int(divide_up(pass.a.width, kWarp)), part = block_index() / n_column_blocks;
    const Column at(block_index() % n_column_blocks * kWarp + lane_index(), pass.a.width);
    const Span span = pass.parts()[part];
    const auto constants = pass.constants(at);
    ColumnSums<float> sums{};
    for (int64_t first = span.begin + warp_index(); first < span.end; first += kBatch * kWarps) {
      decltype(pass.load(at, 0)) in[kBatch] = {};
      FASTREL_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (first + i * kWarps < span.end) in[i] = pass.load(at, int32_t(first + i * kWarps));
      }
      FASTREL_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        const int64_t row = first + i * kWarps;
        if (row >= span.end) break;
        const Two<float> terms = pass.apply(at, constants, int32_t(row), in[i]);
        sums.template add<Pass::kSummed>(terms.x, terms.y, row < span.begin + kWarps);
      }
    }
    if constexpr (Pass::kSummed != Summed::kNothing) {
      Shared& shared = *shared_memory<Shared>();
      shared[warp_index()][lane_index()] = sums;
      sync_block();
      if (warp_index() > 0) return;
      for (int warp = 1; warp < kWarps; ++warp) {
        sums.merge(shared[warp][lane_index()], float(divide_up(span.size() - warp, kWarps)));
      }
      sums.store(pass.a, at, part);
    }
  }
};

// A block takes 8 columns, a memory sector's worth, and shares the parts among 32 threads for each.
template <class Reduction>
struct Reduce {
  static constexpr int kColumns = 8, kShares = 32, kThreads = kColumns * kShares, kBlocksPerSm = 1;
  using Shared = Total[kShares][kColumns];
  Reduction reduction;

  FASTREL_DEVICE void operator()() const {
    const int share = thread_index() / kColumns, offset = thread_index() % kColumns;
    const int64_t column = int64_t(block_index()) * kColumns + offset;
    const int n_parts = column < reduction.n_columns() ? int(reduction.parts().count()) : 0;
    Total total{};
    FASTREL_UNROLL_BY(8)
    for (int part = share; part < n_parts; part += kShares) reduction.add(total, part, column);
    Shared& shared = *shared_memory<Shared>();
    shared[share][offset] = total;
    sync_block();
    if (share > 0 || column >= reduction.n_columns()) return;
    for (int other = 1; other < kShares; ++other) {
      total.sum += shared[other][offset].sum;
      total.products += shared[other][offset].products;
    }
    reduction.finish(total, column);
  }
};

struct Traversals {
  template <class Body>
  static void run(const GatedArguments& a, int64_t n_blocks, const Body& body) {
    launch_blocks(a.launch, n_blocks, sizeof(typename Body::Shared), body);
  }

  template <int kWidth, class Pass>
  static void edges_of_width(const Pass& pass) {
    const GatedArguments& a = pass.a;
    const int64_t n_blocks = a.edge_parts().count() * divide_up(a.width, kWidth);
    if constexpr (Pass::kProduct == Product::kNone) {
      run(a, n_blocks, WalkEdges<Pass, kWidth, NoProducts>{pass});
    } else if (a.tf32) {
      run(a, n_blocks, WalkEdges<Pass, kWidth, TileProducts<Tf32, kWidth, Pass::kProduct>>{pass});
    } else {
      run(a, n_blocks, WalkEdges<Pass, kWidth, TileProducts<Float32, kWidth, Pass::kProduct>>{pass});
    }
  }

  template <class Pass>
  static void edges(const Pass& pass) {
    if constexpr (Pass::kProduct != Product::kNone) {
      if (pass.a.width > kWarp) return edges_of_width<kFusedWidth>(pass);
    }
    edges_of_width<kWarp>(pass);
  }

  template <class Pass>
  static void rows(const Pass& pass) {
    run(pass.a, pass.parts().count() * divide_up(pass.a.width, kWarp), WalkRows<Pass>{pass});
  }

  template <class Reduction>
  static void reduce(const Reduction& reduction) {
    using Body = Reduce<Reduction>;
    run(reduction.a, divide_up(reduction.n_columns(), Body::kColumns), Body{reduction});
  }
};

}  // namespace

void gated_forward(const GatedArguments& a) { run_gated_forward<Traversals>(a); }
void gated_backward(const GatedArguments& a) { run_gated_backward<Traversals>(a); }

}  // namespace fastrel
