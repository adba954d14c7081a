// The node-pair kernel's traversal: a part of the nodes to a thread, and communities along the vector lanes.
#ifdef _OPENMP
#include <omp.h>
#endif

#include <atomic>

#include "core/memory.h"
#include "core/threads.h"
#include "cpu/pairs_vec.h"

#include "math/pairs_schedule.h"

namespace fastrel {
namespace {

// Scattered entries of a few rows, packed into one register.
struct ChosenEntries {
  uint32_t row_of[kLanes] = {}, column_of[kLanes] = {};
  int count = 0, width;

  FASTREL_INLINE WordVec rows() const { return load_as<WordVec>(row_of); }
  FASTREL_INLINE WordVec columns() const { return load_as<WordVec>(column_of); }
  FASTREL_INLINE Vec load(const float* entries) const {
    return Vec(gather(entries, IntVec(rows() * uint32_t(width) + columns())));
  }
  FASTREL_INLINE void store(float* entries, Vec x) const {
    for (int lane = 0; lane < count; ++lane) entries[row_of[lane] * width + column_of[lane]] = x[lane];
  }
};

struct VectorLanes {
  using Real = Vec;
  using Word = WordVec;
  using Index = IntVec;
  // Each stage runs for several nodes in a row, so that one node's waits overlap with the next one's work.
  static constexpr int kCount = kLanes, kNodes = 8, kPartners = 64, kScanned = 96, kTile = 4,
                       kColumns = kLanes == 16 ? 4 : 2;

  FASTREL_INLINE static int lane() { return 0; }
  FASTREL_INLINE static void sync() {}
  FASTREL_INLINE static Vec load(const float* row, int column) { return load_as<Vec>(row + column); }
  FASTREL_INLINE static void store(float* row, int column, Vec x) { store_as(row + column, x); }
  FASTREL_INLINE static IntVec load(const int32_t* row, int column) { return load_as<IntVec>(row + column); }
  FASTREL_INLINE static void store(int32_t* row, int column, IntVec x) { store_as(row + column, x); }
  FASTREL_INLINE static Vec gather(const float* values, IntVec at) {
    return Vec(fastrel::gather(values, at));
  }
  FASTREL_INLINE static IntVec gather(const int32_t* values, IntVec at) {
    return fastrel::gather(values, at);
  }
  FASTREL_INLINE static IntVec truncate(Vec x) { return __builtin_convertvector(x, IntVec); }

  // Adds to two rows at scattered places. Only lanes that add nothing may share a place.
  FASTREL_INLINE static void add_at(IntVec at, float* row, Vec x, float* other_row, Vec other) {
    for (uint32_t bits = lane_bits((x != 0.f) | (other != 0.f)); bits; bits &= bits - 1) {
      const int lane = __builtin_ctz(bits);
      row[at[lane]] += x[lane];
      other_row[at[lane]] += other[lane];
    }
  }

  // Good to 14 bits, where that is quicker.
  FASTREL_INLINE static Vec rough_reciprocal(Vec x) {
#ifdef __AVX512F__
    return _mm512_maskz_rcp14_ps(0xffff, x);
#else
    return reciprocal(x);
#endif
  }

  FASTREL_INLINE static WordVec indices(int first) {
    static constexpr uint32_t kIndices[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_as<WordVec>(kIndices) + uint32_t(first);
  }

  FASTREL_INLINE static void prefetch(const float* row, int width) {
    for (int column = 0; column < width; column += 16) __builtin_prefetch(row + column);
  }

  // Takes a row that is about to be written away from the other cores that have read it.
  FASTREL_INLINE static void claim(const float* row, int width) {
    for (int column = 0; column < width; column += 16) {
#ifdef __x86_64__
      asm volatile("prefetchw %0" : : "m"(row[column]));
#else
      __builtin_prefetch(row + column, 1);
#endif
    }
  }

  FASTREL_INLINE static float sum(Vec x) {
    const Quad quad = add_quads(x);
    return (quad[0] + quad[2]) + (quad[1] + quad[3]);
  }

  FASTREL_INLINE static void store_sums(float* sums, const Vec (&x)[kTile]) { store_as(sums, sum_each(x)); }

  template <class Visit>
  FASTREL_INLINE static void for_each(int begin, int end, const Visit& visit) {
    for (int index = begin; index < end; ++index) visit(index);
  }

  template <class Choose, class Visit>
  FASTREL_INLINE static void for_chosen(int n_rows, int width, const Choose& choose, const Visit& visit) {
    ChosenEntries chosen{{}, {}, 0, width};
    for (int row = 0; row < n_rows; ++row) {
      for (int first = 0; first < width; first += 64) {
        uint64_t bits = 0;
        for (int column = first; column < lesser(width, first + 64); column += kLanes) {
          bits |= uint64_t(lane_bits(choose(row * width + column))) << (column - first);
        }
        for (; bits; bits &= bits - 1) {
          chosen.row_of[chosen.count] = uint32_t(row);
          chosen.column_of[chosen.count] = uint32_t(first + __builtin_ctzll(bits));
          if (++chosen.count == kLanes) {
            visit(chosen);
            chosen.count = 0;
          }
        }
      }
    }
    if (chosen.count) visit(chosen);
  }
};

int thread_number() {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

struct Threads {
  template <class Pass>
  static void nodes(const Pass& pass) {
    const PairsArguments& a = pass.a;
    // A large sweep takes seconds: Ctrl-C gets a turn after so many nodes × communities for each thread.
    const int64_t wave = a.launch.n_threads * greater<int64_t>((1 << 23 >> a.part_bits) / a.node_width, 1);
    for (int64_t first = 0; first < pass.count(); first += wave) {
      share(pass, {first, lesser(first + wave, pass.count())});
    }
  }

  // A thread starts on the same run of parts in every step, whose rows are then in its own cache, and
  // helps the others when that is done.
  template <class Pass>
  static void share(const Pass& given, Span tasks) {
    struct alignas(64) Cursor {
      std::atomic<int64_t> taken{0};
    };
    const int64_t n_runs = lesser<int64_t>(given.a.launch.n_threads, tasks.size());
    std::vector<Cursor> cursors(static_cast<size_t>(n_runs));
    parallel_for(given.a.launch, n_runs, [&](int64_t) {
      const Pass pass = given;  // A local copy is known not to change with each store.
      Tile scratch(1, pass.n_scratch_floats());
      for (int64_t turn = 0; turn < n_runs; ++turn) {
        const int64_t run = (thread_number() + turn) % n_runs;
        const int64_t begin = tasks.size() * run / n_runs, end = tasks.size() * (run + 1) / n_runs;
        for (int64_t task; (task = begin + cursors[run].taken++) < end;) pass(tasks.begin + task, scratch[0]);
      }
    });
  }

  // These passes are light: threads pay only for many tasks at a time.
  template <class Pass>
  static void tasks(const Pass& pass) {
    const Parts runs{pass.count(), 7};
    parallel_for(pass.a.launch, runs.count(), [&](int64_t run) {
      for (int64_t task = runs[run].begin; task < runs[run].end; ++task) pass(task);
    });
  }
};

}  // namespace

void pairs_steps(const PairsArguments& a) { PairsSchedule<VectorLanes, Threads>::steps(a); }
void pairs_gradient(const PairsArguments& a) { PairsSchedule<VectorLanes, Threads>::gradient(a); }
void pairs_stage(const PairsArguments& a) { PairsSchedule<VectorLanes, Threads>::stage(a); }

}  // namespace fastrel
