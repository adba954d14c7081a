// Set attention on tensor cores. A block owns 128 rows and streams the other side's rows past them, so that
// each result has one writer. With owned rows (a, b), streamed rows (x, y) and scores s = a xᵀ:
//
//             a  b   x  y    relu(s) y   ((b yᵀ) where s > 0) x
//   output    q      k  v    out
//   queries   q  g   k  v                grad_q                   g is the output's gradient
//   keys      k  v   q  g    grad_v      grad_k
#include "math/attention.h"

#include <type_traits>

#include "cuda/mma.h"

namespace fastrel {
namespace {

enum class Side { kOutput, kQueries, kKeys };

constexpr int kOwnedRows = 128;

// Rows wider than kWidth are taken a chunk at a time, and a block writes one chunk of the result.
template <class Precision, int kWidth, Side kSide>
struct Attend {
  static constexpr bool kHasValues = kSide != Side::kQueries, kHasGradients = kSide != Side::kOutput;
  static constexpr int kWords = kWidth / Precision::kPerWord, kStride = kWords + 4;
  static constexpr int kTileRows = kWidth == 32 ? 32 * Precision::kPerWord : 32;
  // A warp's tiles of 16 owned rows: two halve the reads of shared memory, where the registers allow it.
  static constexpr int kOwned = kWidth == 32 && !std::is_same_v<Precision, Float32> ? 2 : 1;
  static constexpr int kThreads = kOwnedRows / (16 * kOwned) * kWarp, kBlocksPerSm = kOwned;
  static constexpr int kFetches = 2 * kTileRows * kWords / 4 / kThreads;
  static_assert(kFetches >= 2 && kFetches % 2 == 0);

  using Tile = uint32_t[kTileRows][kStride];
  using Shared = Tile[2][2];  // x and y, twice: one pair is filled while the other is read
  using Owned = Words[kOwned][kWords / 8];
  using Scores = Sums[kOwned][kTileRows / 8];
  using Results = Sums[kOwned][kWidth / 8];

  // One run's work for a block.
  struct Job {
    const uint32_t *a, *b, *x, *y;
    Span owned, streamed;
  };

  AttentionArguments args;

  FASTREL_INLINE int n_chunks() const { return kWidth == 32 ? 1 : int(args.key_width / kWidth); }
  FASTREL_INLINE int row_words() const { return n_chunks() * kWords; }
  FASTREL_INLINE int n_splits() const { return kSide == Side::kKeys ? args.query_splits : args.key_splits; }
  FASTREL_INLINE int64_t n_owned() const { return kSide == Side::kKeys ? args.n_keys : args.n_queries; }
  FASTREL_INLINE int64_t n_sets() const {
    return kSide == Side::kOutput ? args.n_results() * args.n_heads : args.n_heads;
  }
  FASTREL_INLINE RowBlocks row_blocks() const {
    return kSide == Side::kKeys ? args.key_blocks(kOwnedRows) : args.query_blocks(kOwnedRows);
  }
  FASTREL_INLINE int64_t n_blocks() const {
    return n_splits() * n_sets() * row_blocks().count() * n_chunks();
  }

  FASTREL_DEVICE Job job_of(int64_t run, int64_t head, Span owned, int split) const {
    const auto rows = [&](const void* array, int64_t set, int64_t count) {
      return static_cast<const uint32_t*>(array) + set * count * row_words();
    };
    const uint32_t *q = rows(args.q, head, args.n_queries), *k = rows(args.k, head, args.n_keys),
                   *v = rows(args.v, head, args.n_keys);
    const uint32_t* g =
        kHasGradients ? rows(args.grad_out, args.matrix_of(run, head), args.n_queries) : nullptr;
    Job job = kSide == Side::kKeys ? Job{k, v, q, g, args.keys_of(run, owned), args.queries_of(run)}
                                   : Job{q, g, k, v, owned, args.keys_of(run, {0, args.n_keys})};
    const int64_t share = round_up(divide_up(job.streamed.size(), n_splits()), kTileRows);
    job.streamed.begin += split * share;
    job.streamed.end = lesser(job.streamed.end, job.streamed.begin + share);
    return job;
  }

  // The first of this lane's owned rows; the others follow at steps of 8.
  FASTREL_DEVICE static int64_t row_of_lane(int64_t block_row) {
    return block_row + warp_index() * 16 * kOwned + fragment_row();
  }

  FASTREL_DEVICE void load_owned(Owned& out, const uint32_t* rows, Span owned, int64_t block_row,
                                 int chunk) const {
    FASTREL_UNROLL
    for (int r = 0; r < 2 * kOwned; ++r) {
      const int64_t row = row_of_lane(block_row) + 8 * r;
      const bool exists = row >= owned.begin && row < owned.end;
      const uint32_t* words = rows + row * row_words() + chunk * kWords + fragment_column();
      FASTREL_UNROLL
      for (int w = 0; w < kWords / 4; ++w) {
        out[r / 2][w / 2].word[w % 2 * 2 + r % 2] = exists ? Precision::prepare(words[4 * w]) : 0;
      }
    }
  }

  // Each thread moves kFetches pieces of 16 bytes: which array, row and word.
  struct Piece {
    int array, row, word;
    FASTREL_DEVICE explicit Piece(int fetch) {
      const unsigned index = unsigned(fetch * kThreads + thread_index()), per_row = kWords / 4;
      array = fetch / (kFetches / 2);
      row = index / per_row % kTileRows;
      word = index % per_row * 4;
    }
  };

  // From `offset` words into the streamed rows, of which `n_left` remain there.
  FASTREL_DEVICE void fetch(Words (&pieces)[kFetches], const Job& job, int64_t offset, int n_left) const {
    FASTREL_UNROLL
    for (int i = 0; i < kFetches; ++i) {
      const Piece piece(i);
      const uint32_t* source = (piece.array ? job.y : job.x) + (piece.row * row_words() + piece.word);
      pieces[i] = piece.row < n_left ? *reinterpret_cast<const Words*>(source + offset) : Words{};
    }
  }

  FASTREL_DEVICE static void stage(Tile (&tiles)[2], const Words (&pieces)[kFetches]) {
    FASTREL_UNROLL
    for (int i = 0; i < kFetches; ++i) {
      const Piece piece(i);
      Words words = pieces[i];
      FASTREL_UNROLL
      for (uint32_t& word : words.word) word = Precision::prepare(word);
      *reinterpret_cast<Words*>(&tiles[piece.array][piece.row][piece.word]) = words;
    }
  }

  // scores += owned · tileᵀ
  FASTREL_DEVICE static void add_scores(Scores& scores, const Owned& owned, const Tile& tile) {
    FASTREL_UNROLL
    for (int step = 0; step < kWords / 8; step += 2) {
      FASTREL_UNROLL
      for (int n = 0; n < kTileRows / 8; ++n) {
        const Words b = load_two_steps(tile + 8 * n, 8 * step);
        FASTREL_UNROLL
        for (int i = 0; i < 2 * kOwned; ++i) {
          const int m = i % kOwned, half = i / kOwned;
          Precision::multiply(scores[m][n], owned[m][step + half], b.word[2 * half], b.word[2 * half + 1]);
        }
      }
    }
  }

  // One step's scores as the next product's left operands, straight from registers to registers.
  FASTREL_DEVICE static void to_operands(const Scores& scores, const Scores& grad_scores, int step,
                                         Words (&weights)[kOwned], Words (&grad_weights)[kOwned]) {
    FASTREL_UNROLL
    for (int i = 0; i < 4 * kOwned; ++i) {
      const int m = i / 4, w = i % 4;
      if constexpr (Precision::kPerWord == 2) {
        const int n = step + w / 2, pair = w % 2 * 2;
        weights[m].word[w] = Precision::template pack<true>(scores[m][n].value + pair);
        grad_weights[m].word[w] = Precision::template pack<false>(grad_scores[m][n].value + pair) &
                                  Precision::nonzero_halves(weights[m].word[w]);
      } else {
        const int index = w % 2 * 2 + w / 2;  // Streamed rows 2t and 2t + 1 stand in for words t and t + 4.
        const float score = scores[m][step].value[index], grad_score = grad_scores[m][step].value[index];
        weights[m].word[w] = Precision::prepare(bit_cast<uint32_t>(rectify(score)));
        grad_weights[m].word[w] = score > 0 ? Precision::prepare(bit_cast<uint32_t>(grad_score)) : 0;
      }
    }
  }

  // results += a · the step's rows of the tile
  FASTREL_DEVICE static void add_weighted(Results& results, const Words (&a)[kOwned], const Tile& tile,
                                          int step) {
    FASTREL_UNROLL
    for (int n = 0; n < kWidth / 8; n += 2) {
      Words b;
      if constexpr (Precision::kPerWord == 2) {
        b = load_matrices<true>(&tile[8 * step + lane_index() % 16][4 * n + lane_index() / 16 * 4]);
      } else {
        const uint32_t* even = &tile[8 * step + 2 * fragment_column()][8 * n + fragment_row()];
        b = {{even[0], even[kStride], even[8], even[kStride + 8]}};
      }
      FASTREL_UNROLL
      for (int i = 0; i < 2 * kOwned; ++i) {
        const int m = i % kOwned, half = i / kOwned;
        Precision::multiply(results[m][n + half], a[m], b.word[2 * half], b.word[2 * half + 1]);
      }
    }
  }

  FASTREL_DEVICE void stream(const Job& job, int64_t block_row, int own_chunk, Results& values,
                             Results& gradients) const {
    Shared& shared = *shared_memory<Shared>();
    // The block's own chunk comes last, so that its tiles are the ones in shared memory at the end.
    const auto chunk_after = [&](int chunk) {
      return n_chunks() == 1 || chunk + 1 == n_chunks() ? 0 : chunk + 1;
    };
    Owned a, b;
    const auto load_owned_chunk = [&](int chunk) {
      load_owned(a, job.a, job.owned, block_row, chunk);
      if constexpr (kHasGradients) load_owned(b, job.b, job.owned, block_row, chunk);
    };
    load_owned_chunk(0);
    Words pieces[kFetches];
    int64_t offset = job.streamed.begin * row_words();
    fetch(pieces, job, offset + chunk_after(own_chunk) * kWords, int(job.streamed.size()));
    sync_block();
    int turn = 0;
    for (int n_left = int(job.streamed.size()); n_left > 0;) {
      Scores scores = {}, grad_scores = {};
      int chunk = own_chunk;
      do {
        chunk = chunk_after(chunk);
        if (n_chunks() > 1) load_owned_chunk(chunk);
        turn ^= 1;
        stage(shared[turn], pieces);
        sync_block();
        if (n_chunks() == 1 || chunk == own_chunk) {
          offset += kTileRows * row_words();
          n_left -= kTileRows;
        }
        fetch(pieces, job, offset + chunk_after(chunk) * kWords, n_left);
        add_scores(scores, a, shared[turn][0]);
        if constexpr (kHasGradients) add_scores(grad_scores, b, shared[turn][1]);
      } while (n_chunks() > 1 && chunk != own_chunk);

      FASTREL_UNROLL
      for (int step = 0; step < kTileRows / 8; step += Precision::kPerWord) {
        Words weights[kOwned], grad_weights[kOwned];
        to_operands(scores, grad_scores, step, weights, grad_weights);
        if constexpr (kHasValues) add_weighted(values, weights, shared[turn][1], step);
        if constexpr (kHasGradients) add_weighted(gradients, grad_weights, shared[turn][0], step);
      }
    }
  }

  FASTREL_DEVICE void write(float* rows, const Results& results, Span owned) const {
    FASTREL_UNROLL
    for (int r = 0; r < 2 * kOwned; ++r) {
      const int64_t row = row_of_lane(owned.begin) + 8 * r;
      if (row >= owned.end) break;
      FASTREL_UNROLL
      for (int i = 0; i < kWidth / 4; ++i) {
        rows[row * args.key_width + i / 2 * 8 + 2 * fragment_column() + i % 2] =
            results[r / 2][i / 2].value[r % 2 * 2 + i % 2];
      }
    }
  }

  FASTREL_DEVICE void operator()() const {
    const int n_row_blocks = int(row_blocks().count());
    const int chunk = block_index() % n_chunks(), task = block_index() / n_chunks();
    const RowBlock block = row_blocks()[task % n_row_blocks];
    const Span owned = block.rows;
    if (owned.size() == 0) return;
    const int output = task / n_row_blocks, set = output % int(n_sets()), split = output / int(n_sets());
    const int head = set % int(args.n_heads), own_run = set / int(args.n_heads);
    const Span runs = kSide == Side::kOutput && !args.is_batched() ? Span{own_run, own_run + 1} : block.runs;

    Results values = {}, gradients = {};
    for (int64_t run = runs.begin; run < runs.end; ++run) {
      const Job job = job_of(run, head, owned, split);
      if (job.owned.size() > 0 && job.streamed.size() > 0) stream(job, owned.begin, chunk, values, gradients);
    }
    const int64_t start = output * n_owned() * args.key_width + chunk * kWidth;
    if constexpr (kHasValues) write((kSide == Side::kKeys ? args.grad_v : args.out) + start, values, owned);
    if constexpr (kHasGradients)
      write((kSide == Side::kKeys ? args.grad_k : args.grad_q) + start, gradients, owned);
  }
};

template <class Body>
void run(const Body& body) {
  launch_blocks(body.args.launch, body.n_blocks(), sizeof(typename Body::Shared), body);
}

template <class Precision, Side kSide>
void run_in(const AttentionArguments& a) {
  a.key_width == 32 ? run(Attend<Precision, 32, kSide>{a}) : run(Attend<Precision, 64, kSide>{a});
}

template <Side kSide>
void run_side(const AttentionArguments& a) {
  if (a.bfloat16) return run_in<Bfloat16, kSide>(a);
  a.tf32 ? run_in<Tf32, kSide>(a) : run_in<Float32, kSide>(a);
}

}  // namespace

void attention_forward(const AttentionArguments& a) { run_side<Side::kOutput>(a); }

void attention_backward(const AttentionArguments& a) {
  run_side<Side::kQueries>(a);
  run_side<Side::kKeys>(a);
}

}  // namespace fastrel
