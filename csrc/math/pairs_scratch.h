// The working memory of one group of lanes, which handles a few nodes at a time.
#pragma once

#include "math/pairs.h"

namespace fastrel {

// Some of a node's partners, links first. A slot of weight zero counts for nothing.
// With c = weight / the pair's likelihood, and the base the probability of a link across communities:
template <int kSlots>
struct Partners {
  int32_t nodes[kSlots];
  float weights[kSlots];      // 1 / the chance of being sampled
  float activities[kSlots];   // weight × t_b
  float odds[kSlots];         // t_a t_b
  float gains[kSlots];        // the pair's gain, then c × the scale of gains
  float slopes[kSlots];       // c × odds
  float base_slopes[kSlots];  // c × base (1 - base)
};

// Which of a node's partners the slots hold: `count` from `first` on, `n_links` of them links.
struct Slots {
  int first, n_links, count;
};

// What each of a run of nodes needs once, found for all of them at a time.
struct NodeDraws {
  static constexpr int kRun = 32;
  int32_t partner_starts[kRun];
  float activities[kRun], normals[kRun], exponentials[kRun];
};

enum ScratchRow {
  // Sums over partners, and what a partner's memberships are weighed by.
  kLinkGains,
  kNonLinkGains,
  kCovered,
  kLinkSlopes,
  kNonLinkSlopes,
  kBaseSlopes,
  kProbe,
  kRows,
  // Later stages reuse rows that are spent: first the gradient, then the stepper.
  kCounts = kLinkSlopes,
  kRates = kNonLinkSlopes,
  kScales = kLinkGains,
  kWaits = kNonLinkGains,
  kMeans = kCovered,
  kDraws = kBaseSlopes,
  kDecays = kProbe,
};

// One node's share, after the draws. A row of one node is followed by the same row of the next.
template <class L>
class Scratch {
 public:
  using Listed = Partners<L::kPartners>;

  FASTREL_INLINE Scratch(float* memory, int width, int node)
      : partners_(reinterpret_cast<Listed*>(memory + kDrawFloats) + node),
        rows_(memory + kDrawFloats + L::kNodes * kPartnerFloats + node * width),
        stride_(L::kNodes * width) {}

  FASTREL_INLINE static int64_t n_floats(int width) {
    return kDrawFloats + L::kNodes * (kPartnerFloats + kRows * int64_t(width));
  }

  FASTREL_INLINE Listed& partners() const { return *partners_; }
  FASTREL_INLINE float* operator[](ScratchRow row) const { return rows_ + row * stride_; }

 private:
  static constexpr int kDrawFloats = sizeof(NodeDraws) / sizeof(float),
                       kPartnerFloats = sizeof(Listed) / sizeof(float);
  Listed* partners_;
  float* rows_;
  int stride_;
};

}  // namespace fastrel
