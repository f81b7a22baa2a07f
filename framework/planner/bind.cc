#include "opgrad/framework/planner/bind.h"

#include <algorithm>
#include <ranges>

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

// The plain way to run a loop: spell out each broadcast, then make one pass.
Call BindLoop(const Loop& loop, const KernelContext& k) {
  struct Input {
    Buffer<const std::byte> given;
    std::optional<StridedCopy> broadcast;
    Buffer<std::byte> whole{nullptr, 0};
  };
  const std::string& output = k.def().outputs[0].name;
  const Shape& shape = k.shape(output);
  std::vector<Input> inputs;
  for (const SlotDef& slot : k.def().inputs) {
    for (int i = 0; i < k.Count(slot.name) && !slot.Is(kShapeOnly | kStatic); ++i) {
      Input& input = inputs.emplace_back(Input{k.Input<std::byte>(slot.name, i)});
      const auto& [dtype, from] = k.type(slot.name, i);
      if (from.count() == shape.count()) continue;
      const TensorType whole{dtype, shape};
      input.broadcast.emplace(whole, BroadcastStrides(from, shape), PackedStrides(shape));
      input.whole = k.Scratch<std::byte>(whole.bytes());
    }
  }
  return [=, out = k.Output<std::byte>(output), count = shape.count(),
          arguments = k.Scratch<const void*>(static_cast<int64_t>(inputs.size()))] {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [given, broadcast, whole] = inputs[i];
      if (broadcast) broadcast->Gather(given.data(), 0, count, whole.data());
      arguments[i] = broadcast ? whole.data() : given.data();
    }
    loop(arguments.data(), out.data(), count);
  };
}

// A kernel may build tables by the sizes that it is bound to, so those that can never run stop
// here.
void RequireMemoryForOutputs(const OpInfo& op, const std::vector<bool>& wanted) {
  auto is_wanted = wanted.begin();
  for (const Argument& output : op.output_arguments() | std::views::join) {
    if (*is_wanted++ && output.type.bytes() > MemoryLimit()) {
      RequireMemory(output.type.bytes(), StrCat("its result, ", output.type, ","));
    }
  }
}

template <typename Binder>
Implementation Bind(const OpInfo& op, const std::vector<bool>& wanted, const Target& target,
                    bool all_used, const Binder& bind) {
  RequireMemoryForOutputs(op, wanted);
  const auto context = std::make_shared<KernelContext>(op, wanted, target.environment);
  Call call = bind(*context);
  context->Seal(all_used);
  return {.call = std::move(call), .context = context};
}

// Kernels are spared ops that have nothing to write, and with them every division by a size of 0.
bool HasNothingToDo(const OpInfo& op) {
  return !op.def().impure &&
         std::ranges::all_of(op.output_arguments() | std::views::join,
                             [](const Argument& output) { return output.type.shape.count() == 0; });
}

void CheckLoopShapes(const OpInfo& op) {
  const Shape& shape = op.shape(op.def().outputs[0].name);
  for (const SlotDef& slot : op.def().inputs) {
    for (int i = 0; i < op.Count(slot.name) && !slot.Is(kShapeOnly | kStatic); ++i) {
      OPGRAD_REQUIRE(BroadcastsTo(op.shape(slot.name, i), shape), op.Describe(slot.name, i),
                     ", which does not broadcast to the result's ", shape, ".");
    }
  }
}

}  // namespace

Implementation Implement(const OpInfo& op, const std::vector<bool>& wanted, const Target& target) {
  if (HasNothingToDo(op)) {
    return Bind(op, wanted, target, false, [](const KernelContext&) -> Call { return [] {}; });
  }
  for (const KernelDef* kernel : KernelsFor(op.def(), target.backend, op.dtype())) {
    Implementation found;
    if (kernel->loop) {
      CheckLoopShapes(op);
      found.loop = kernel->loop(op);
    } else if (kernel->bind) {
      found = Bind(op, wanted, target, false, kernel->bind);
    } else {
      found = Bind(op, wanted, target, true, [&](const KernelContext& k) -> Call {
        return [&k, &run = kernel->run] { run(k); };
      });
    }
    if (found) return found;
  }
  return {};
}

Implementation ImplementPrimitive(const OpInfo& op, const std::vector<bool>& wanted,
                                  const Target& target, bool fusing) {
  Implementation found = Implement(op, wanted, target);
  OPGRAD_REQUIRE(found, "no kernel of the ", target.backend, " back end takes these shapes and ",
                 "attributes in ", op.dtype(), ".");
  if (!found.loop || fusing) return found;
  return Bind(op, wanted, target, false,
              [&](const KernelContext& k) { return BindLoop(found.loop, k); });
}

std::vector<Tensor> Evaluate(const OpInfo& op, const Target& target) {
  if (op.def().view) {
    return {op.input_arguments()[0][0].value->Reshaped(op.output_arguments()[0][0].type.shape)};
  }
  std::vector<Tensor> outputs;
  for (const Argument& output : op.output_arguments() | std::views::join) {
    outputs.emplace_back(output.type);
  }
  const Implementation bound =
      ImplementPrimitive(op, std::vector<bool>(outputs.size(), true), target, false);
  std::vector<std::shared_ptr<void>> scratch;
  auto output = outputs.begin();
  for (const auto& buffer : bound.context->buffers()) {
    if (buffer->role == KernelBuffer::kOutput) {
      buffer->address = output++->mutable_raw_data();
    } else if (buffer->role != KernelBuffer::kInput) {
      buffer->address = scratch.emplace_back(Allocate(buffer->bytes)).get();
      if (!buffer->preparation) continue;
      buffer->preparation->make(op.input_arguments()[buffer->slot][0].value->raw_data(),
                                buffer->address);
    } else if (const auto& value = op.input_arguments()[buffer->slot][buffer->index].value) {
      buffer->address = const_cast<void*>(value->raw_data());
    }
  }
  bound.call();
  return outputs;
}

std::string PlaceOf(const OpNode& planned) {
  const std::string& type = planned.def->type;
  return StrCat(planned.origin, type == planned.origin.type ? "" : ": in " + type);
}

}  // namespace opgrad
