// Sums over each source's edges, for a walk that takes the edges in the order of their targets.
//
// Walking by source reads the E×D arrays at random, and on narrow rows that costs far more than the
// arithmetic. So a few parts at a time leave their terms in a buffer, and then each thread adds those of its
// own sources. A source's terms are added in the order of the edges, whatever the number of threads.
#pragma once

#include <memory>

#include "core/threads.h"
#include "cpu/narrow.h"

#include "math/gated_walk.h"

namespace fastrel {

class SourceMessages {
 public:
  static constexpr int64_t kWidest = 64;

  explicit SourceMessages(const GatedArguments& a)
      : a_(a),
        padded_width_(round_up(a.width, kLanes)),
        terms_(
            new Vec[size_t(lesser(n_parts() << a.edge_part_bits, a.n_edges) * 2 * padded_width_ / kLanes)]) {}

  // How many parts the buffer holds. Threads wait for each other after these, so they take more at a time.
  int64_t n_parts() const {
    constexpr int64_t kFloatsPerThread = 1 << 19;
    if (a_.launch.n_threads == 1) return 1;
    return a_.launch.n_threads *
           greater<int64_t>(kFloatsPerThread / (2 * padded_width_) >> a_.edge_part_bits, 1);
  }

  // Where the edges of the buffer's `slot`-th part leave their first terms. The second follow in each row.
  RowView<float> of_part(int64_t slot) const {
    return {reinterpret_cast<float*>(terms_.get()) + (slot << a_.edge_part_bits) * 2 * padded_width_,
            2 * padded_width_};
  }

  void clear_sums() const {
    parallel_for(a_.launch, a_.node_parts().count(), [&](int64_t part) {
      const Span nodes = a_.node_parts()[part];
      memset(a_.pair(a_.row_sums, 0).at(nodes.begin, 0), 0,
             size_t(2 * a_.width * nodes.size()) * sizeof(float));
    });
    // No row is split among parts here, so the parts' shares stay zero.
    for (int64_t part = 0; part < a_.edge_parts().count(); ++part)
      memset(a_.part_sum(0).at(part, 0), 0, size_t(2 * a_.width) * sizeof(float));
  }

  // Adds the terms in the buffer, which are those of `edges`.
  void add_to_sums(Span edges) const {
    const int64_t n_owners = a_.launch.n_threads, share = divide_up(a_.n_nodes, n_owners);
    parallel_for(a_.launch, n_owners, [&](int64_t owner) {
      const Span owned{owner * share, (owner + 1) * share};
      a_.width == kNarrow ? add_for_sources<kNarrow>(edges, owned) : add_for_sources<0>(edges, owned);
    });
  }

 private:
  static constexpr int kBatch = 4096, kAhead = 48;

  // A `kWidth` of 0 stands for any.
  template <int kWidth>
  void add_for_sources(Span edges, Span owned) const {
    GatedArguments a = a_;
    if (kWidth) a.width = kWidth;
    const Walk<kBySource> walk = source_walk(a);
    const int32_t* sources = message_walk(a).indices(1) + edges.begin;
    const RowView<float> terms = of_part(0);
    const int64_t second = padded_width_;
    int32_t chosen[kBatch];
    for (int64_t first = 0; first < edges.size(); first += kBatch) {
      int count = 0;
      for (int64_t at = first; at < lesser(first + kBatch, edges.size()); ++at) {
        chosen[count] = int32_t(at);
        count += uint64_t(sources[at] - owned.begin) < uint64_t(owned.size());
      }
      for (int i = 0; i < count; ++i) {
        const int32_t edge = chosen[i], source = sources[edge], next = chosen[lesser(i + kAhead, count - 1)];
        for (int64_t column = 0; column < a.width; column += kLanes) {
          const VecColumns at(column, a.width);
          const auto add = [&](RowView<float> sums, int64_t offset) __attribute__((always_inline)) {
            prefetch_early(sums.at(sources[next], column));
            prefetch_early(terms.at(next, offset + column));
            at.store(sums, source, at.load(sums, source) + load(terms.at(edge, offset + column)));
          };
          add(walk.first_sums, 0);
          if (a.update_edges()) add(walk.second_sums, second);
        }
      }
    }
  }

  const GatedArguments& a_;
  const int64_t padded_width_;
  const std::unique_ptr<Vec[]> terms_;
};

}  // namespace fastrel
