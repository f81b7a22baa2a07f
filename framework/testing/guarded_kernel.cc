#include "opgrad/framework/testing/guarded_kernel.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/inference.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/instance.h"

namespace opgrad::testing {
namespace {

// As floats, the first is NaN and the second near the largest value. Either spoils what it enters.
constexpr unsigned char kPoisons[] = {0xFF, 0x7E};

// Above this many elements, a kernel is not run again for each subset of its outputs.
constexpr int64_t kSmall = 8192;

// Poisoned memory between two guards, `shift` bytes past an aligned address.
class GuardedBytes {
 public:
  GuardedBytes(int64_t bytes, int64_t shift, unsigned char poison)
      : bytes_(bytes), front_(kGuard + shift), memory_(Allocate(front_ + bytes + kGuard)) {
    std::memset(memory_.get(), poison, front_ + bytes + kGuard);
    guard_.assign(kGuard, poison);
  }

  unsigned char* data() const { return static_cast<unsigned char*>(memory_.get()) + front_; }

  // Which guard was written to, as the end of a sentence, or nothing.
  std::string Damage() const {
    if (std::memcmp(data() + bytes_, guard_.data(), kGuard) != 0) return "past its end";
    return std::memcmp(data() - kGuard, guard_.data(), kGuard) != 0 ? "before its start" : "";
  }

 private:
  static constexpr int64_t kGuard = 16 * kAlignment;

  int64_t bytes_;
  int64_t front_;
  std::shared_ptr<void> memory_;
  std::vector<unsigned char> guard_;
};

bool IsScratch(const KernelBuffer& buffer) {
  return buffer.role == KernelBuffer::kScratch || buffer.role == KernelBuffer::kPrepared;
}

bool IsPoison(const Tensor& tensor, int64_t element, unsigned char poison) {
  const int64_t size = SizeOf(tensor.dtype());
  const auto* bytes = static_cast<const unsigned char*>(tensor.raw_data()) + element * size;
  return std::count(bytes, bytes + size, poison) == size;
}

bool MayHoldPoison(const Tensor& tensor) {
  const std::string element(SizeOf(tensor.dtype()), static_cast<char>(kPoisons[0]));
  const std::string_view bytes(static_cast<const char*>(tensor.raw_data()), tensor.bytes());
  return bytes.find(element) != std::string_view::npos;
}

OpInfo InfoOf(const OpUse& use) {
  Arguments inputs(use.def->inputs.size());
  for (const auto& [slot, name, value] : use.inputs) {
    inputs[slot - use.def->inputs.data()].push_back(
        {name, value.type(), slot->Is(kStatic) ? std::make_shared<Tensor>(value) : nullptr});
  }
  const OpInfo op(*use.def, CheckAttrs(*use.def, use.attrs), inputs);
  return op.WithOutputs(InferOutputs(op));
}

// A loop takes each input in the shape of its output.
OpUse Broadcasted(OpUse use, const Shape& shape) {
  for (auto& [slot, name, value] : use.inputs) {
    if (slot->Is(kShapeOnly | kStatic)) continue;
    value = Tensor::Wrap({value.dtype(), shape}, value.raw_data(),
                         BroadcastStrides(value.shape(), shape), false)
                .Clone();
  }
  return use;
}

Call CallOf(const Loop& loop, const KernelContext& k) {
  if (!loop) return {};
  return [loop, &k] {
    std::vector<const void*> inputs;
    for (const SlotDef& slot : k.def().inputs) {
      for (int i = 0; i < k.Count(slot.name) && !slot.Is(kShapeOnly | kStatic); ++i) {
        inputs.push_back(k.Input<std::byte>(slot.name, i).data());
      }
    }
    const std::string& output = k.def().outputs[0].name;
    loop(inputs.data(), k.Output<std::byte>(output).data(), k.shape(output).count());
  };
}

// One kernel, bound for one set of wanted outputs.
class BoundKernel {
 public:
  BoundKernel(const KernelDef& kernel, const OpUse& use, const OpInfo& op,
              const std::vector<bool>& wanted, const KernelEnvironment& environment)
      : use_(kernel.loop ? Broadcasted(use, op.shape(op.def().outputs[0].name)) : use),
        k_(kernel.loop ? InfoOf(use_) : op, wanted, environment) {
    if (kernel.bind) call_ = kernel.bind(k_);
    if (kernel.loop) call_ = CallOf(kernel.loop(op), k_);
    if (kernel.run) call_ = [this, &kernel] { kernel.run(k_); };
    k_.Seal(!kernel.bind);
  }

  bool declined() const { return !call_; }

  // A right element may happen to look like one poison, but not like both. The second run also
  // shows whether a bound call kept an address or a result from the first.
  std::vector<Tensor> Run(bool in_place, bool twice, const std::string& context) const {
    std::vector<Tensor> first = RunOnce(kPoisons[0], in_place, context);
    if (!twice && std::ranges::none_of(first, MayHoldPoison)) return first;
    const std::vector<Tensor> second = RunOnce(kPoisons[1], in_place, context);
    for (size_t i = 0; i < first.size(); ++i) {
      if (!first[i].defined() || Identical(first[i], second[i])) continue;
      const std::string name = NameOf(*k_.buffers()[use_.inputs.size() + i]);
      for (int64_t at = 0; at < first[i].count(); ++at) {
        if (!IsPoison(first[i], at, kPoisons[0]) || !IsPoison(second[i], at, kPoisons[1])) continue;
        RequireMatch(context, name,
                     StrCat("is not written at ", PositionOf(first[i].shape(), at),
                            ", or is added to without being set first."));
      }
      if (use_.def->impure) continue;
      RequireMatch(context, name,
                   "differs between two runs. Does the kernel read an output or scratch memory "
                   "before writing it, read beyond an input, or race with itself?");
    }
    return first;
  }

 private:
  std::vector<Tensor> RunOnce(unsigned char poison, bool in_place,
                              const std::string& context) const {
    const auto& buffers = k_.buffers();
    std::vector<GuardedBytes> memory;
    for (const auto& buffer : buffers) {
      memory.emplace_back(buffer->bytes, IsScratch(*buffer) ? 0 : SizeOf(TypeOf(*buffer).dtype),
                          poison);
      buffer->address = memory.back().data();
      if (buffer->preparation) {
        const auto input = std::ranges::find_if(buffers, [&](const auto& other) {
          return other->role == KernelBuffer::kInput && other->slot == buffer->slot;
        });
        buffer->preparation->make((*input)->address, buffer->address);
      }
      if (buffer->role != KernelBuffer::kInput || buffer->bytes == 0) continue;
      std::memcpy(buffer->address, use_.inputs[memory.size() - 1].value.raw_data(), buffer->bytes);
    }
    const std::vector<bool> overwritten = in_place ? Alias() : std::vector<bool>(buffers.size());
    call_();

    std::vector<Tensor> outputs;
    for (size_t i = 0; i < buffers.size(); ++i) {
      const KernelBuffer& buffer = *buffers[i];
      const auto fault = [&](const std::string& what) {
        const std::string name = NameOf(buffer);
        return MemoryFault(BlamedSlot(name), StrCat(context, ", ", name, " ", what, "."));
      };
      if (const std::string damage = memory[i].Damage(); !damage.empty()) {
        throw fault("is written " + damage);
      }
      if (IsScratch(buffer)) continue;
      const Tensor held = Tensor::Wrap(TypeOf(buffer), buffer.address, {}, false);
      if (buffer.role == KernelBuffer::kOutput) {
        outputs.push_back(buffer.wanted ? held.Clone() : Tensor());
      } else if (!overwritten[i] && !Identical(held, use_.inputs[i].value)) {
        throw fault("is an input, but is modified");
      }
    }
    return outputs;
  }

  // Gives each InPlace output its input's memory. Returns those inputs, by buffer.
  std::vector<bool> Alias() const {
    const auto& buffers = k_.buffers();
    std::vector<bool> overwritten(buffers.size());
    for (const OpDef::InPlace& pair : use_.def->in_place) {
      for (size_t i = 0; i < use_.inputs.size(); ++i) {
        if (use_.inputs[i].slot->name != pair.input) continue;
        for (const auto& output : buffers) {
          if (output->role != KernelBuffer::kOutput || output->index != buffers[i]->index ||
              output->slot != use_.def->OutputIndex(pair.output) || overwritten[i] ||
              TypeOf(*output) != TypeOf(*buffers[i])) {
            continue;
          }
          output->address = buffers[i]->address;
          overwritten[i] = true;
        }
      }
    }
    return overwritten;
  }

  const TensorType& TypeOf(const KernelBuffer& buffer) const {
    const bool input = buffer.role == KernelBuffer::kInput;
    return (input ? k_.input_arguments() : k_.output_arguments())[buffer.slot][buffer.index].type;
  }

  std::string NameOf(const KernelBuffer& buffer) const {
    if (IsScratch(buffer)) return "scratch memory";
    const bool input = buffer.role == KernelBuffer::kInput;
    return NameIn((input ? use_.def->inputs : use_.def->outputs)[buffer.slot], buffer.index);
  }

  OpUse use_;
  KernelContext k_;
  Call call_;
};

struct Variant {
  std::string label;
  std::vector<bool> wanted;
  int threads = 1;
  bool in_place = false;
};

std::vector<Variant> VariantsOf(const OpInfo& op, const KernelDef& kernel, int threads,
                                bool small) {
  std::vector<std::string> names;
  for (const SlotDef& slot : op.def().outputs) {
    for (int i = 0; i < op.Count(slot.name); ++i) names.push_back(NameIn(slot, i));
  }
  const std::vector<bool> all(names.size(), true);
  // A loop is never told of threads. Of a plain kernel, the reference is the run on one thread.
  const bool several = threads > 1 && !kernel.loop;
  std::vector<Variant> variants;
  if (!several || small || kernel.backend != Backend::kReference) variants.push_back({"", all});
  if (several) variants.push_back({StrCat(" on ", threads, " threads"), all, threads});
  if (!op.def().in_place.empty()) variants.push_back({" run in place", all, threads, true});
  for (const std::vector<int>& subset : ProperSubsets(small ? static_cast<int>(names.size()) : 0)) {
    Variant& variant = variants.emplace_back(Variant{"", std::vector<bool>(names.size())});
    for (int i : subset) variant.wanted[i] = true;
    variant.label = StrCat(" with only ", Join(Pick(names, subset)), " wanted");
  }
  return variants;
}

}  // namespace

std::vector<KernelRun> RunKernels(const OpUse& use, const OpCheckOptions& options) {
  if (!HasKernels(*use.def)) return {};
  const OpInfo op = InfoOf(use);
  int64_t largest = 0;
  for (const Argument& output : op.output_arguments() | std::views::join) {
    if (!output.type.shape.known()) return {};
    largest = std::max(largest, output.type.shape.count());
  }
  if (largest == 0 && !use.def->impure) return {};  // The planner calls no kernel for this.
  for (const OpUse::Input& input : use.inputs) largest = std::max(largest, input.value.count());

  const KernelEnvironment environment{.host_objects = options.hosts};
  const bool small = largest <= kSmall;
  std::vector<KernelRun> runs;
  for (const KernelDef* kernel : KernelsFor(*use.def, options.backend, op.dtype())) {
    for (const Variant& variant : VariantsOf(op, *kernel, options.threads, small)) {
      KernelRun run{
          StrCat("in the ", kernel->backend, " kernel of ", use.def->type, variant.label)};
      try {
        const ThreadLimit limit(variant.threads);
        const BoundKernel bound(*kernel, use, op, variant.wanted, environment);
        if (bound.declined()) continue;
        run.outputs = bound.Run(variant.in_place, small, run.context);
      } catch (const SlotError&) {
        throw;
      } catch (...) {
        run.error = std::current_exception();
      }
      runs.push_back(std::move(run));
    }
  }
  return runs;
}

std::vector<std::vector<int>> ProperSubsets(int count) {
  constexpr int kMostForAll = 5;
  std::vector<std::vector<int>> subsets;
  const auto add = [&](const auto& holds) {
    subsets.emplace_back();
    std::ranges::copy_if(std::views::iota(0, count), std::back_inserter(subsets.back()), holds);
  };
  for (int bits = 1; count <= kMostForAll && bits + 1 < 1 << count; ++bits) {
    add([=](int i) { return (bits >> i & 1) != 0; });
  }
  for (int member = 0; count > kMostForAll && member < count; ++member) {
    add([=](int i) { return i == member; });
    add([=](int i) { return i != member; });
  }
  return subsets;
}

}  // namespace opgrad::testing
