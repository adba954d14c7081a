// A node's messages, with a warp for each node and its lanes along the rows.
#include "cuda/lanes.h"
#include "math/messages.h"

namespace fastrel {
namespace {

struct WarpRows {
  int64_t width;

  FASTREL_DEVICE float dot(const float* first, const float* second) const {
    float sum = 0;
    for (int64_t column = lane_index(); column < width; column += kWarp)
      sum += first[column] * second[column];
    for (int apart = kWarp / 2; apart > 0; apart /= 2) sum += shuffle(sum, lane_index() ^ apart);
    return sum;
  }

  FASTREL_DEVICE void combine(float* out, const float* weights, const float* const* rows, int count) const {
    for (int64_t column = lane_index(); column < width; column += kWarp) {
      float sum = 0;
      for (int m = 0; m < count; ++m) sum += weights[m] * rows[m][column];
      out[column] = sum;
    }
  }

  FASTREL_DEVICE void put(float* target, float x) const {
    if (lane_index() == 0) *target = x;
  }
};

template <class Visit>
struct EachNode {
  static constexpr int kThreads = 4 * kWarp, kBlocksPerSm = 8;
  MessageArguments arguments;

  FASTREL_DEVICE void operator()() const {
    const int64_t node = int64_t{block_index()} * (kThreads / kWarp) + warp_index();
    if (node < arguments.n_rows) Visit::at(arguments, node, WarpRows{arguments.width});
  }
};

template <class Visit>
void for_each_node(const MessageArguments& a) {
  launch_blocks(a.launch, divide_up(a.n_rows, EachNode<Visit>::kThreads / kWarp), 0, EachNode<Visit>{a});
}

}  // namespace

void messages_describe(const MessageArguments& a) { for_each_node<Describe>(a); }
void messages_describe_backward(const MessageArguments& a) { for_each_node<DescribeBackward>(a); }
void messages_mix(const MessageArguments& a) { for_each_node<Mix>(a); }
void messages_mix_backward(const MessageArguments& a) { for_each_node<MixBackward>(a); }

}  // namespace fastrel
