// Attention over each node's own few messages: their Gram matrix, and their weighted sum.
//
// `Rows` does the arithmetic along one row, with vector registers or with a warp.
#pragma once

#include "core/real.h"

namespace fastrel {

constexpr int kMostMessages = 12;

struct MessageArguments {
  Launch launch;
  int64_t n_rows, width;
  int count;
  const float* messages[kMostMessages];  // each [n, width]
  float* out;                            // [n, count² + count] when describing, [n, width] when mixing
  const float* weights;                  // [n, count]

  const float* grad_out;
  float* grad_messages;  // [count, n, width]
  float* grad_weights;
};

void messages_describe(const MessageArguments& arguments);
void messages_describe_backward(const MessageArguments& arguments);
void messages_mix(const MessageArguments& arguments);
void messages_mix_backward(const MessageArguments& arguments);

// One node's row of each message.
struct NodeMessages {
  const float* rows[kMostMessages];
  FASTREL_INLINE NodeMessages(const MessageArguments& a, int64_t node) {
    for (int m = 0; m < a.count; ++m) rows[m] = a.messages[m] + node * a.width;
  }
};

// The cosine of each pair of messages, then 1 + the log of each length. A short message counts as longer.
struct Describe {
  template <class Rows>
  static FASTREL_INLINE void at(const MessageArguments& a, int64_t node, const Rows& rows) {
    const NodeMessages own(a, node);
    float* out = a.out + node * a.count * (a.count + 1);
    float scales[kMostMessages];
    for (int m = 0; m < a.count; ++m) {
      const float square = rows.dot(own.rows[m], own.rows[m]);
      scales[m] = 1.f / sqrtf(square + 1e-3f);
      rows.put(out + m * a.count + m, square * scales[m] * scales[m]);
      rows.put(out + a.count * a.count + m, 1.f - logf(scales[m]));
      for (int other = 0; other < m; ++other) {
        const float cosine = rows.dot(own.rows[m], own.rows[other]) * scales[m] * scales[other];
        rows.put(out + m * a.count + other, cosine);
        rows.put(out + other * a.count + m, cosine);
      }
    }
  }
};

struct DescribeBackward {
  template <class Rows>
  static FASTREL_INLINE void at(const MessageArguments& a, int64_t node, const Rows& rows) {
    const NodeMessages own(a, node);
    const int count = a.count;
    const float *out = a.out + node * count * (count + 1), *grad = a.grad_out + node * count * (count + 1);
    float scales[kMostMessages], weights[kMostMessages];
    for (int m = 0; m < count; ++m) scales[m] = exponential(1.f - out[count * count + m]);
    for (int m = 0; m < count; ++m) {
      float by_length = grad[count * count + m];
      for (int other = 0; other < count; ++other) {
        const float by_cosine = grad[m * count + other] + grad[other * count + m];
        weights[other] = by_cosine * scales[m] * scales[other];
        by_length -= by_cosine * out[m * count + other];
      }
      weights[m] += by_length * scales[m] * scales[m];
      rows.combine(a.grad_messages + (m * a.n_rows + node) * a.width, weights, own.rows, count);
    }
  }
};

struct Mix {
  template <class Rows>
  static FASTREL_INLINE void at(const MessageArguments& a, int64_t node, const Rows& rows) {
    rows.combine(a.out + node * a.width, a.weights + node * a.count, NodeMessages(a, node).rows, a.count);
  }
};

struct MixBackward {
  template <class Rows>
  static FASTREL_INLINE void at(const MessageArguments& a, int64_t node, const Rows& rows) {
    const float* grad = a.grad_out + node * a.width;
    for (int m = 0; m < a.count; ++m) {
      rows.put(a.grad_weights + node * a.count + m, rows.dot(grad, a.messages[m] + node * a.width));
      rows.combine(a.grad_messages + (m * a.n_rows + node) * a.width, a.weights + node * a.count + m, &grad,
                   1);
    }
  }
};

}  // namespace fastrel
