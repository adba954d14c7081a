// One step of a node's memberships. With φ = S π and S = Kα + degree + 1, all three follow
//   dφ_k = (a_k - b_k φ_k) dt + sqrt(2 φ_k) dW,   a_k = α + n_k,   b_k = 1 + (rate_k - 1) / S,
// the last in log φ and without the metric. Each leaves the new φ in the draws.
#pragma once

#include "math/pairs_likelihoods.h"

namespace fastrel {

FASTREL_INLINE bool any(bool x) { return x; }

template <class Real>
FASTREL_INLINE Real clamp(Real x, float low, float high) {
  return lesser(greater(x, Real{} + low), Real{} + high);
}

// A Langevin step of variance 2 × `size`. The `damping` keeps it stable where the curvature is far above the
// preconditioner's guess, and fades with the size.
FASTREL_INLINE float langevin(float size, float gradient, float damping, float normal) {
  return clamp(
      (size * gradient + square_root(2.f * size) * normal) * reciprocal(1.f + size * rectify(damping)), -2.f,
      2.f);
}

// Gamma(shape + Poisson(λ)), given wait = E - λ for an exponential E, the Poisson process's first arrival.
// If that comes too late, the count is zero, and `wait` is a fresh exponential. If not, the rest is a
// noncentral chi-square with over one degree of freedom: a squared normal plus Gamma(shape + 1/2). So no
// count is drawn. Gamma(s) is Gamma(s + 1) U^(1/s), the former by Marsaglia and Tsang's rejection method.
template <class Real, class Word>
FASTREL_INLINE Real noncentral_gamma(Real shape, Real wait, uint64_t key, Word group, Word node,
                                     uint32_t step) {
  const auto arrived = wait < 0.f;
  shape = arrived ? shape + 0.5f : shape;
  const Real centre = shape + 2.f / 3, spread = reciprocal(square_root(9.f * centre));
  const Real root = square_root(rectify(-wait)), inverse = reciprocal(shape);
  Real result = Real{} - 1.f;
  // An attempt fails at most one time in twenty; the bound only keeps NaN from looping forever.
  for (uint32_t attempt = 0; attempt < 32 && any(result < 0.f); ++attempt) {
    const Philox<Word> random(key, group, node, kForMembership + attempt, step);
    Real normal, other;
    random.normals(normal, other);
    const Real side = greater(1.f + spread * normal, Real{} + 1e-10f), cube = side * side * side;
    const auto accepted =
        logarithm(random.uniform(2)) < 0.5f * normal * normal + centre * (1.f - cube + logarithm(cube));
    const Real shifted = other * 0.707106781f + root;
    const Real gamma =
        centre * cube * exponential((arrived ? logarithm(random.uniform(3)) : -wait) * inverse);
    result = (result < 0.f && accepted) ? gamma + (arrived ? shifted * shifted : Real{}) : result;
  }
  return rectify(result);
}

template <class Node>
struct MembershipStep {
  using L = typename Node::Lanes;
  using Real = typename L::Real;
  using Word = typename L::Word;
  const Node& node;
  const uint32_t index, step;
  const float size, total;  // h and S

  FASTREL_LANES Real shape(int column) const { return node.a.alpha + node.get(kCounts, column); }
  FASTREL_LANES Real rate(int column) const {
    return 1.f + (node.get(kRates, column) - 1.f) * reciprocal(total);
  }

  // A uniform for each column, in the waits. One draw serves four columns, a quarter of the row apart.
  FASTREL_LANES void draw_uniforms() const {
    const int quarter = int(divide_up(Node::kIsSparse ? node.a.n_slots : node.a.n_groups, 64)) * 16;
    for (int column = 0; column + L::lane() < quarter; column += L::kCount) {
      const Philox<Word> random(node.a.key, L::indices(column), Word{} + index, kForArrival, step);
      FASTREL_UNROLL
      for (int word = 0; word < 4; ++word) {
        if (word * quarter + column + L::lane() < node.width)
          node.set(kWaits, word * quarter + column, random.uniform(word));
      }
    }
  }

  // The exact transition with a and b held fixed is c × Gamma(a + Poisson(φ e^(-bh) / c)), c = (1 - e^(-bh))
  // / b. This finds its terms; `draw_cox_ingersoll_ross` then draws for several nodes at once.
  FASTREL_LANES void prepare_cox_ingersoll_ross() const {
    for (int column = 0; column < node.width; column += L::kCount) {
      // A negative b holds only near the present φ, so a step may multiply φ by e at most.
      const Real x = greater(rate(column) * size, Real{} - 1.f),
                 decay = exponential(-lesser(x, Real{} + 30.f)), own_shape = shape(column);
      const Real scale =
          size * (x * x < 1e-3f ? 1.f - x * (0.5f - x * (1.f / 6)) : (1.f - decay) * reciprocal(x));
      const Real kept = L::load(node.own, column) * total * decay;
      const Real wait = node.first_arrival(column, node.get(kWaits, column)) - kept * reciprocal(scale);
      node.set(kCounts, column, own_shape);
      node.set(kDecays, column, decay);
      node.set(kScales, column, node.is_group(column) ? scale : Real{});
      node.set(kWaits, column, node.is_group(column) ? wait : Real{} + 1e30f);
      node.set(kMeans, column, kept);
      node.set(kDraws, column, Real{});
    }
    for (int column = node.width; column < Node::scratch_width(node.a); column += L::kCount) {
      node.set(kCounts, column, Real{});
      node.set(kWaits, column, Real{});
    }
    L::sync();
  }

  // A rate acts on φ_k / Σφ, and b took Σφ to be S. With few links the new Σφ can be far less, and a costly
  // community would then get far too large a share. So as far as an entry has forgotten its old value, it is
  // scaled to the b of the `sum` that its row came to. Returns the new sum.
  FASTREL_LANES float settle(ScratchRow row, float sum) const {
    sum = greater(sum, 1e-8f);
    const float ratio = quotient(sum, total);
    Real new_sum{};
    for (int column = 0; column < node.width; column += L::kCount) {
      const Real cost = rectify(node.get(kRates, column)), decay = node.get(kDecays, column);
      const Real settled =
          node.get(row, column) * quotient(sum + cost * (decay + (1.f - decay) * ratio), sum + cost);
      node.set(row, column, settled);
      new_sum += row == kMeans ? settled * node.multiple(column) : settled;
    }
    return L::sum(new_sum);
  }

  // Leaves in the means a row that, scaled to sum to 1, stands for the new π with far less noise. The
  // expected φ would not do: E φ / E Σφ is flatter than E (φ / Σφ). But given a `tilt` of E / Σφ, for an
  // exponential E, the φ_k are independent again, with weights e^(-tilt φ_k), and the ratio of their means is
  // exact.
  FASTREL_LANES float find_means(float tilt) const {
    Real sum{};
    for (int column = 0; column < node.width; column += L::kCount) {
      const Real scale = node.get(kScales, column), shrink = reciprocal(1.f + scale * tilt);
      const Real mean = (scale * node.get(kCounts, column) + node.get(kMeans, column) * shrink) * shrink;
      node.set(kMeans, column, mean);
      sum += mean * node.multiple(column);
    }
    return L::sum(sum);
  }

  FASTREL_LANES void euler(bool riemannian) const {
    for (int column = 0; column < node.width; column += L::kCount) {
      const Real phi = L::load(node.own, column) * total, drift = size * (shape(column) - rate(column) * phi);
      const Real noise =
          square_root(2.f * size) *
          Philox<Word>(node.a.key, L::indices(column), Word{} + index, kForMembership, step).normal();
      Real moved;
      if (riemannian) {
        moved = phi + drift + square_root(phi) * noise;
        moved = greater(moved, -moved);
      } else {
        moved = greater(phi * exponential(clamp(drift + noise, -2.f, 2.f)), Real{} + 1e-15f);
      }
      moved = node.is_group(column) ? moved : Real{};
      node.set(kDraws, column, moved);
      node.set(kMeans, column, moved);
      node.set(kScales, column, Real{});
      node.set(kDecays, column, Real{} + 1.f);
    }
  }
};

template <class L>
FASTREL_LANES void draw_cox_ingersoll_ross(const PairsArguments& a, const Scratch<L>& rows, int width,
                                           int32_t first_node, int n_nodes, uint32_t step) {
  // Most entries would come out below e^-16, float32's precision. They stay zero, and cost no more draws.
  const auto is_live = [&](int at) { return L::load(rows[kWaits], at) < 16.f * L::load(rows[kCounts], at); };
  L::for_chosen(n_nodes, width, is_live, [&](const auto& at) {
    const auto gamma = noncentral_gamma(at.load(rows[kCounts]), at.load(rows[kWaits]), a.key, at.columns(),
                                        at.rows() + uint32_t(first_node), step);
    at.store(rows[kDraws], at.load(rows[kScales]) * gamma);
  });
}

}  // namespace fastrel
