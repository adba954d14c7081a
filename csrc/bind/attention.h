#pragma once

#include "bind/fields.h"
#include "math/attention.h"

namespace fastrel {

inline void read_attention(const Fields& fields, AttentionArguments& arguments) {
  FASTREL_FIELD(n_runs);
  FASTREL_FIELD(n_heads);
  FASTREL_FIELD(n_queries);
  FASTREL_FIELD(n_keys);
  FASTREL_FIELD(key_width);
  FASTREL_FIELD(value_width);
  FASTREL_FIELD(bfloat16);
  FASTREL_FIELD(tf32);
  FASTREL_FIELD(key_splits);
  FASTREL_FIELD(key_offsets);
  FASTREL_FIELD(query_offsets);
  FASTREL_FIELD(q);
  FASTREL_FIELD(k);
  FASTREL_FIELD(v);
}

inline void read_attention_forward(const Fields& fields, AttentionArguments& arguments) {
  read_attention(fields, arguments);
  FASTREL_FIELD(out);
}

inline void read_attention_backward(const Fields& fields, AttentionArguments& arguments) {
  read_attention(fields, arguments);
  FASTREL_FIELD(query_splits);
  FASTREL_FIELD(grad_out);
  FASTREL_FIELD(grad_q);
  FASTREL_FIELD(grad_k);
  FASTREL_FIELD(grad_v);
}

inline void bind_attention(py::module_& module) {
  define_kernel(module, "attention_forward", attention_forward, read_attention_forward);
  define_kernel(module, "attention_backward", attention_backward, read_attention_backward);
}

}  // namespace fastrel
