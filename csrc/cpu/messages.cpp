// A node's messages, with the vector lanes along their rows.
#include "core/threads.h"
#include "core/vec.h"
// After vec.h, as for everything in math/.
#include "math/messages.h"

namespace fastrel {
namespace {

// By halves, so that the additions do not wait for each other.
FASTREL_INLINE float sum_of_lanes(Vec x) {
  using Quarter = float __attribute__((vector_size(16)));
  Quarter quarters[kLanes / 4];
  memcpy(quarters, &x, sizeof x);
  FASTREL_UNROLL
  for (int half = kLanes / 8; half > 0; half /= 2) {
    FASTREL_UNROLL
    for (int part = 0; part < half; ++part) quarters[part] += quarters[part + half];
  }
  return (quarters[0][0] + quarters[0][2]) + (quarters[0][1] + quarters[0][3]);
}

// A `kWidth` of 0 stands for any. A known one unrolls the loops.
template <int kWidth>
struct VecRows {
  int64_t any_width;
  FASTREL_INLINE int64_t width() const { return kWidth ? kWidth : any_width; }

  FASTREL_INLINE float dot(const float* first, const float* second) const {
    Vec sums{};
    for (int64_t column = 0; column < width(); column += kLanes) {
      const VecColumns at(column, width());
      sums += at.load(first) * at.load(second);
    }
    return sum_of_lanes(sums);
  }

  FASTREL_INLINE void combine(float* out, const float* weights, const float* const* rows, int count) const {
    for (int64_t column = 0; column < width(); column += kLanes) {
      const VecColumns at(column, width());
      Vec sums{};
      for (int m = 0; m < count; ++m) sums += weights[m] * at.load(rows[m]);
      at.store(out, sums);
    }
  }

  FASTREL_INLINE void put(float* target, float x) const { *target = x; }
};

template <class Visit>
void for_each_node(const MessageArguments& a) {
  constexpr int kUsualWidth = 48;
  const Parts parts{a.n_rows, 10};
  parallel_for(a.launch, parts.count(), [&](int64_t part) {
    const auto visit_all = [&](auto rows) {
      for (int64_t node = parts[part].begin; node < parts[part].end; ++node) Visit::at(a, node, rows);
    };
    a.width == kUsualWidth ? visit_all(VecRows<kUsualWidth>{}) : visit_all(VecRows<0>{a.width});
  });
}

}  // namespace

void messages_describe(const MessageArguments& a) { for_each_node<Describe>(a); }
void messages_describe_backward(const MessageArguments& a) { for_each_node<DescribeBackward>(a); }
void messages_mix(const MessageArguments& a) { for_each_node<Mix>(a); }
void messages_mix_backward(const MessageArguments& a) { for_each_node<MixBackward>(a); }

}  // namespace fastrel
