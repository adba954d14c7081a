#pragma once

#include "bind/fields.h"
#include "math/messages.h"

namespace fastrel {

inline void read_messages(const Fields& fields, MessageArguments& arguments) {
  FASTREL_FIELD(n_rows);
  FASTREL_FIELD(width);
  for (const py::handle message : fields.keywords["messages"]) {
    const auto address = message.attr("data_ptr")().cast<uintptr_t>();
    arguments.messages[arguments.count++] = reinterpret_cast<const float*>(address);
  }
  FASTREL_FIELD(out);
  FASTREL_FIELD(weights);
  FASTREL_FIELD(grad_out);
  FASTREL_FIELD(grad_messages);
  FASTREL_FIELD(grad_weights);
}

inline void bind_messages(py::module_& module) {
  define_kernel(module, "messages_describe", messages_describe, read_messages);
  define_kernel(module, "messages_describe_backward", messages_describe_backward, read_messages);
  define_kernel(module, "messages_mix", messages_mix, read_messages);
  define_kernel(module, "messages_mix_backward", messages_mix_backward, read_messages);
}

}  // namespace fastrel
