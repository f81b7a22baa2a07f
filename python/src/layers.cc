#include <nanobind/stl/tuple.h>

#include "opgrad/operators/operators.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;
using OptionalVar = std::optional<Var>;

OPGRAD_PYTHON_TYPE(PerAxis, "int | collections.abc.Sequence[int]");

std::vector<int64_t> ToIntegers(nb::handle values) {
  if (!IsList(values)) return {ToInteger(values)};
  std::vector<int64_t> integers;
  for (nb::handle value : values) integers.push_back(ToInteger(value));
  return integers;
}

void BindDense(nb::module_& module) {
  module.def(
      "linear",
      [](const Var& x, int64_t size, std::string_view name, bool bias) {
        const Editing editing(x);
        return Linear(x, size, name, {.bias = bias});
      },
      "x"_a, "size"_a, "name"_a = "", nb::kw_only(), "bias"_a = true,
      "x @ w + b along the last axis. Makes `<name>.w` [in, size] and `<name>.b`.");
  module.def(
      "embedding",
      [](const Var& ids, int64_t count, int64_t size, std::string_view name,
         std::optional<int64_t> padding_idx, const std::optional<Init>& init,
         const DTypeLike& dtype) {
        const Editing editing(ids);
        return Embedding(ids, count, size, name,
                         {.padding_idx = padding_idx,
                          .init = init.value_or(EmbeddingOptions().init),
                          .dtype = ToDType(dtype)});
      },
      "ids"_a, "count"_a, "size"_a, "name"_a = "", nb::kw_only(), "padding_idx"_a = nb::none(),
      "init"_a = nb::none(), "dtype"_a = "float32",
      "A learned vector for each id below `count`. Makes `<name>.w` [count, size].");
  module.def(
      "prelu",
      [](const Var& x, std::string_view name, bool per_channel, double init) {
        const Editing editing(x);
        return PRelu(x, name, {.per_channel = per_channel, .init = init});
      },
      "x"_a, "name"_a = "", nb::kw_only(), "per_channel"_a = false, "init"_a = PReluOptions().init,
      "A leaky relu that learns its slope `<name>.w`, or one for each channel.");
}

void BindConvolutions(nb::module_& module) {
  using Layer = Var (*)(const Operand&, int64_t, std::string_view, const ConvLayerOptions&);
  const std::pair<const char*, Layer> layers[] = {{"conv1d", &Conv1d},
                                                  {"conv2d", &Conv2d},
                                                  {"conv_transpose1d", &ConvTranspose1d},
                                                  {"conv_transpose2d", &ConvTranspose2d}};
  for (const auto& [function, layer] : layers) {
    module.def(
        function,
        [layer](const Var& x, int64_t channels, std::string_view name, const PerAxis& kernel_size,
                const PerAxis& stride, const PerAxis& padding, const PerAxis& dilation,
                int64_t groups, const PerAxis& output_padding, bool bias, bool channels_last) {
          const Editing editing(x);
          return layer(x, channels, name,
                       {.kernel_size = ToIntegers(kernel_size),
                        .stride = ToIntegers(stride),
                        .padding = ToIntegers(padding),
                        .dilation = ToIntegers(dilation),
                        .groups = groups,
                        .output_padding = ToIntegers(output_padding),
                        .bias = bias,
                        .channels_last = channels_last});
        },
        "x"_a, "channels"_a, "name"_a = "", nb::kw_only(), "kernel_size"_a, "stride"_a = 1,
        "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1, "output_padding"_a = nb::tuple(),
        "bias"_a = true, "channels_last"_a = false,
        "The operator of this name, with the parameters `<name>.w` and `<name>.b`.");
  }
}

void BindStatefulNorms(nb::module_& module) {
  const BatchNormOptions batch;
  module.def(
      "batch_norm",
      [](const Var& x, std::string_view name, int64_t axis, double epsilon, double momentum,
         bool training, bool unbiased, bool sync_stats) {
        const Editing editing(x);
        return BatchNorm(x, name,
                         {.axis = axis,
                          .epsilon = epsilon,
                          .momentum = momentum,
                          .training = training,
                          .unbiased = unbiased,
                          .sync_stats = sync_stats});
      },
      "x"_a, "name"_a = "", nb::kw_only(), "axis"_a = batch.axis, "epsilon"_a = batch.epsilon,
      "momentum"_a = batch.momentum, "training"_a = batch.training, "unbiased"_a = batch.unbiased,
      "sync_stats"_a = batch.sync_stats,
      "Makes `<name>.scale` and `.b`, and `.mean` and `.variance`, which the update \"statistics\" "
      "moves.");
  const DataNormOptions data;
  module.def(
      "data_norm",
      [](const Var& x, std::string_view name, bool enable_scale_and_shift, int64_t slot_dim,
         double summary_decay_rate, double epsilon, bool training, bool sync_stats) {
        const Editing editing(x);
        return DataNorm(x, name,
                        {.enable_scale_and_shift = enable_scale_and_shift,
                         .slot_dim = slot_dim,
                         .summary_decay_rate = summary_decay_rate,
                         .epsilon = epsilon,
                         .training = training,
                         .sync_stats = sync_stats});
      },
      "x"_a, "name"_a = "", nb::kw_only(), "enable_scale_and_shift"_a = data.enable_scale_and_shift,
      "slot_dim"_a = data.slot_dim, "summary_decay_rate"_a = data.summary_decay_rate,
      "epsilon"_a = data.epsilon, "training"_a = data.training, "sync_stats"_a = data.sync_stats,
      "Normalises columns by statistics that learn in the update \"statistics\".");
}

void BindNorms(nb::module_& module) {
  using Layer = Var (*)(const Operand&, std::string_view, const LayerNormOptions&);
  const std::pair<const char*, Layer> layers[] = {{"layer_norm", &LayerNorm},
                                                  {"rms_norm", &RmsNorm}};
  const char* doc = "The operator of this name, with parameters of its own.";
  for (const auto& [function, layer] : layers) {
    module.def(
        function,
        [layer](const Var& x, std::string_view name, int64_t axis, double epsilon) {
          const Editing editing(x);
          return layer(x, name, {.axis = axis, .epsilon = epsilon});
        },
        "x"_a, "name"_a = "", nb::kw_only(), "axis"_a = LayerNormOptions().axis,
        "epsilon"_a = kNormEpsilon, doc);
  }
  module.def(
      "group_norm",
      [](const Var& x, int64_t num_groups, std::string_view name, double epsilon) {
        const Editing editing(x);
        return GroupNorm(x, num_groups, name, epsilon);
      },
      "x"_a, "num_groups"_a, "name"_a = "", nb::kw_only(), "epsilon"_a = kNormEpsilon, doc);
  module.def(
      "instance_norm",
      [](const Var& x, std::string_view name, double epsilon) {
        const Editing editing(x);
        return InstanceNorm(x, name, epsilon);
      },
      "x"_a, "name"_a = "", nb::kw_only(), "epsilon"_a = kNormEpsilon, doc);
}

void BindSequences(nb::module_& module) {
  module.def(
      "multi_head_attention",
      [](const Var& x, int64_t heads, std::string_view name, const OptionalVar& key,
         const OptionalVar& value, const OptionalVar& mask, const OptionalVar& bias,
         bool is_causal) {
        const Editing editing(x);
        return MultiHeadAttention(x, heads, name,
                                  {.key = key.value_or(Var()),
                                   .value = value.value_or(Var()),
                                   .mask = mask.value_or(Var()),
                                   .bias = bias.value_or(Var()),
                                   .is_causal = is_causal});
      },
      "x"_a, "heads"_a, "name"_a = "", nb::kw_only(), "key"_a = nb::none(), "value"_a = nb::none(),
      "mask"_a = nb::none(), "bias"_a = nb::none(), "is_causal"_a = false,
      "Projects x, [..., queries, width], to heads, attends, and projects back.");
  module.def(
      "lstm",
      [](const Var& x, int64_t size, std::string_view name, const OptionalVar& h0,
         const OptionalVar& c0, bool batch_first) {
        const Editing editing(x);
        const RecurrentResult result =
            Lstm(x, size, name,
                 {.h0 = h0.value_or(Var()), .c0 = c0.value_or(Var()), .batch_first = batch_first});
        return std::tuple(result.output, result.h, result.c);
      },
      "x"_a, "size"_a, "name"_a = "", nb::kw_only(), "h0"_a = nb::none(), "c0"_a = nb::none(),
      "batch_first"_a = false,
      "Over x, [steps, batch, inputs]. Returns h after each step, and the last h and c.");
  module.def(
      "gru",
      [](const Var& x, int64_t size, std::string_view name, const OptionalVar& h0,
         bool batch_first) {
        const Editing editing(x);
        const RecurrentResult result =
            Gru(x, size, name, {.h0 = h0.value_or(Var()), .batch_first = batch_first});
        return std::tuple(result.output, result.h);
      },
      "x"_a, "size"_a, "name"_a = "", nb::kw_only(), "h0"_a = nb::none(), "batch_first"_a = false,
      "Over x, [steps, batch, inputs]. Returns h after each step, and the last h.");
}

}  // namespace

void BindLayers(nb::module_& module) {
  BindDense(module);
  BindConvolutions(module);
  BindStatefulNorms(module);
  BindNorms(module);
  BindSequences(module);
}

}  // namespace opgrad::python
