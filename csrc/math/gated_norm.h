// Batch normalisation followed by a rectifier, and the sums over each column that it needs.
// `at` stands for a thread's columns: one on the GPU, a register's worth on the CPU.
#pragma once

#include "core/real.h"
#include "math/gated.h"

namespace fastrel {

template <class F>
struct Norm {
  F mean, inverse_std, weight, bias;
  F mean_gradient, mean_slope;  // the batch means of g and of g · standard, for g behind the rectifier

  FASTREL_INLINE F standardize(F x) const { return (x - mean) * inverse_std; }
  FASTREL_INLINE F activate(F x) const { return rectify(standardize(x) * weight + bias); }
  FASTREL_INLINE F pass_back(F standard, F gradient) const {
    return where_positive(standard * weight + bias, gradient);
  }

  // The gradient of x. It is linear, so the sums of `count` rows give the sum of their gradients.
  FASTREL_INLINE F gradient(F standard, F passed, float count = 1) const {
    return (passed - count * mean_gradient - standard * mean_slope) * (weight * inverse_std);
  }
};

template <class Columns>
FASTREL_INLINE auto load_norm(const GatedArguments& a, Columns at, NormIndex index) {
  const auto statistics = a.rows(a.statistics);
  return Norm<typename Columns::Value>{at.load(statistics, 3 * index),
                                       at.load(statistics, 3 * index + 2),
                                       at.load(a.rows(a.norm_weight), index),
                                       at.load(a.rows(a.norm_bias), index),
                                       {},
                                       {}};
}

template <class Columns>
FASTREL_INLINE auto load_norm_with_gradients(const GatedArguments& a, Columns at, NormIndex index) {
  auto norm = load_norm(a, at, index);
  const int64_t count = index == kNodeNorm ? a.n_nodes : a.n_edges;
  const float share = a.training && count > 0 ? 1.f / float(count) : 0.f;
  norm.mean_gradient = share * at.load(a.rows(a.grad_norm_bias), index);
  norm.mean_slope = share * at.load(a.rows(a.grad_norm_weight), index);
  return norm;
}

// What a pass sums over each column: nothing; x and x²; x and x y; or those for each of two x.
enum class Summed { kNothing, kMoments, kProducts, kTwoProducts };

// Σ (x - pivot) and Σ (x - pivot)(y - pivot). Moments are taken about the first value, so that a large mean
// does not cancel the variance.
template <class F>
struct ColumnSums {
  F pivot, sum, products;

  template <Summed kSummed>
  FASTREL_INLINE void add(F x, F y, bool is_first) {
    if constexpr (kSummed == Summed::kNothing) return;
    if constexpr (kSummed == Summed::kMoments) {
      if (is_first) pivot = x;
      x = y = x - pivot;
    }
    sum += x;
    products += x * y;
  }

  FASTREL_INLINE void merge(const ColumnSums& other, F other_count) {
    const F shift = other.pivot - pivot;
    products += other.products + shift * (other.sum + other.sum + other_count * shift);
    sum += other.sum + other_count * shift;
  }

  template <class Columns>
  FASTREL_INLINE void store(const GatedArguments& a, Columns at, int64_t part, int which = 0) const {
    at.store(a.part_sum(2 + 3 * which), part, pivot);
    at.store(a.part_sum(3 + 3 * which), part, sum);
    at.store(a.part_sum(4 + 3 * which), part, products);
  }
};

// A reduction adds each part's share of a column, in double precision, and finishes with the total.
using Total = ColumnSums<double>;

FASTREL_INLINE Total load_share(const GatedArguments& a, int64_t part, int64_t column, int which = 0) {
  const float* pivot = a.part_sum(2 + 3 * which).at(part, column);
  return {pivot[0], pivot[a.width], pivot[2 * a.width]};
}

struct NormReduction {
  GatedArguments a;
  NormIndex index;

  FASTREL_INLINE Parts parts() const { return index == kNodeNorm ? a.node_parts() : a.edge_parts(); }
  FASTREL_INLINE int64_t n_columns() const { return a.width; }
  FASTREL_INLINE void add(Total& total, int64_t part, int64_t column) const {
    total.merge(load_share(a, part, column), double(parts()[part].size()));
  }
};

struct BatchStatistics : NormReduction {
  FASTREL_INLINE Parts parts() const { return a.training ? NormReduction::parts() : Parts{0, 0}; }
  FASTREL_INLINE void finish(const Total& total, int64_t column) const {
    const float* running = a.rows(a.running).at(2 * index, column);
    const double count = double(parts().n_rows);
    const double mean = count > 0 ? total.sum / count : running[0];
    const double variance = count > 0 ? greater(total.products / count - mean * mean, 0.) : running[a.width];
    float* statistics = a.rows(a.statistics).at(3 * index, column);
    statistics[0] = float(mean);
    statistics[a.width] = count > 1 ? float(variance * count / (count - 1)) : running[a.width];
    statistics[2 * a.width] = float(1 / sqrt(variance + 1e-5));
  }
};

struct NormGradients : NormReduction {
  FASTREL_INLINE void finish(const Total& total, int64_t column) const {
    a.grad_norm_bias[index * a.width + column] = float(total.sum);
    a.grad_norm_weight[index * a.width + column] = float(total.products);
  }
};

}  // namespace fastrel
