#pragma once

#include "bind/fields.h"
#include "math/pairs.h"

namespace fastrel {

inline void read_pairs(const Fields& fields, PairsArguments& arguments) {
  FASTREL_FIELD(n_nodes);
  FASTREL_FIELD(n_links);
  FASTREL_FIELD(n_groups);
  FASTREL_FIELD(width);
  FASTREL_FIELD(n_slots);
  FASTREL_FIELD(node_width);
  FASTREL_FIELD(part_bits);
  FASTREL_FIELD(likelihood);
  FASTREL_FIELD(max_links);
  FASTREL_FIELD(n_non_links);
  FASTREL_FIELD(n_batches);
  FASTREL_FIELD(first_step);
  FASTREL_FIELD(key);
  FASTREL_FIELD(background);
  FASTREL_FIELD(strength_prior);
  FASTREL_FIELD(mean_prior);
  FASTREL_FIELD(spread_prior);
  FASTREL_FIELD(offsets);
  FASTREL_FIELD(neighbours);
  FASTREL_FIELD(pool);
  FASTREL_FIELD(strata);
  FASTREL_FIELD(memberships);
  FASTREL_FIELD(corrections);
  FASTREL_FIELD(strengths);
  FASTREL_FIELD(degree_prior);
  FASTREL_FIELD(trace);
  FASTREL_FIELD(next_memberships);
  FASTREL_FIELD(next_corrections);
  FASTREL_FIELD(factors);
  FASTREL_FIELD(totals);
  FASTREL_FIELD(part_sums);
  FASTREL_FIELD(fold_sums);
  FASTREL_OPTIONAL_FIELD(rates);
  FASTREL_OPTIONAL_FIELD(partner_starts);
  FASTREL_OPTIONAL_FIELD(listed);
  FASTREL_OPTIONAL_FIELD(correction_slopes);
  arguments.last_row = arguments.n_nodes;
}

inline void read_pairs_steps(const Fields& fields, PairsArguments& arguments) {
  read_pairs(fields, arguments);
  FASTREL_FIELD(stepper);
  FASTREL_FIELD(n_steps);
  FASTREL_FIELD(alpha);
  FASTREL_FIELD(step_sizes);
  FASTREL_FIELD(membership_sums);
  FASTREL_FIELD(activity_sums);
}

inline void read_pairs_gradient(const Fields& fields, PairsArguments& arguments) {
  read_pairs(fields, arguments);
  FASTREL_FIELD(strength_gradient);
  FASTREL_FIELD(prior_gradient);
}

inline void read_pairs_stage(const Fields& fields, PairsArguments& arguments) {
  read_pairs_steps(fields, arguments);
  FASTREL_FIELD(stage);
  FASTREL_FIELD(first_node);
  FASTREL_FIELD(first_part);
  FASTREL_FIELD(last_row);
  FASTREL_FIELD(partners);
}

inline void bind_pairs(py::module_& module) {
  define_kernel(module, "pairs_steps", pairs_steps, read_pairs_steps);
  define_kernel(module, "pairs_gradient", pairs_gradient, read_pairs_gradient);
  define_kernel(module, "pairs_stage", pairs_stage, read_pairs_stage);
}

}  // namespace fastrel
