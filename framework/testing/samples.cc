#include "opgrad/framework/testing/samples.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/planner/passes.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/realize.h"

namespace opgrad::testing {
namespace {

constexpr int kGenerated = 4;

// Cheap work of this size is cut into three parts.
constexpr int64_t kLargeCount = 3 * kCheapGrain + 1;

// Whole unrolled vectors of the widest kind, then single ones, then a part of one.
constexpr int64_t kTailCount = 2 * 64 + 16 + 7;

// Literal values repeat along each axis, so that indices and labels stay valid.
void Resize(CaseTensor& tensor, const Shape& shape) {
  const Shape from = std::exchange(tensor.shape, shape);
  if (!tensor.values.defined() || from == shape) return;
  if (from.count() == 0) {
    tensor.values = Tensor::Full(shape, 0, tensor.values.dtype());
    return;
  }
  const Tensor source = tensor.values.Packed();
  tensor.values = Tensor(source.dtype(), shape);
  VisitDType(source.dtype(), [&]<typename T>() {
    const Strides strides = PackedStrides(from);
    T* const out = tensor.values.mutable_data<T>();
    for (int64_t i = 0; i < tensor.values.count(); ++i) {
      int64_t at = 0, rest = i;
      for (int back = 1; back <= std::min(from.rank(), shape.rank());
           rest /= shape[-back], ++back) {
        at += rest % shape[-back] % from[-back] * strides[-back];
      }
      out[i] = source.data<T>()[at];
    }
  });
}

// Calls edit(sizes) on the shape of each input whose values are not static. An op without inputs
// has its shape in a SizesAttr.
OpCase EditSizes(const OpDef& def, OpCase written,
                 const std::function<void(std::vector<int64_t>&)>& edit) {
  for (CaseTensor& tensor : written.inputs) {
    if (SlotOf(def, tensor).Is(kStatic)) continue;
    std::vector<int64_t> sizes = tensor.shape.vector();
    edit(sizes);
    Resize(tensor, sizes);
  }
  for (const SlotDef& slot : def.inputs) {
    const Attribute* const given = written.attrs.Find(slot.sizes_attr);
    if (given == nullptr || !written.inputs.empty()) continue;
    std::vector<int64_t> sizes = given->values().ints;
    edit(sizes);
    written.attrs.Set(slot.sizes_attr, sizes);
  }
  return written;
}

// Equal sizes are taken to belong together, since nothing else says which do.
OpCase WithSize(const OpDef& def, const OpCase& written, int64_t from, int64_t to) {
  return EditSizes(def, written,
                   [=](std::vector<int64_t>& sizes) { std::ranges::replace(sizes, from, to); });
}

std::vector<int64_t> DistinctSizes(const OpDef& def, const OpCase& written) {
  std::vector<int64_t> distinct;
  EditSizes(def, written, [&](const std::vector<int64_t>& sizes) {
    for (int64_t size : sizes) {
      if (size > 0 && std::ranges::count(distinct, size) == 0) distinct.push_back(size);
    }
  });
  if (distinct.size() > 1) std::erase(distinct, 1);
  return distinct;
}

// Input `odd` gets one shape, and the others whose values are read the other.
OpCase WithShapes(const OpDef& def, OpCase written, size_t odd, const Shape& one,
                  const Shape& others) {
  for (size_t i = 0; i < written.inputs.size(); ++i) {
    CaseTensor& tensor = written.inputs[i];
    if (!SlotOf(def, tensor).Is(kStatic)) Resize(tensor, i == odd ? one : others);
  }
  return written;
}

// Random values in place of the literals that are data. The others may be indices or settings.
OpCase Randomised(const OpDef& def, OpCase written) {
  written.outputs.clear();
  for (CaseTensor& tensor : written.inputs) {
    const SlotDef& slot = SlotOf(def, tensor);
    const bool data = slot.dtypes.empty() || slot.dtypes == DType::kBool || !slot.Is(kNoGradient);
    if (slot.domain || (data && !slot.Is(kStatic))) tensor.values = {};
  }
  return written;
}

// Every pair of special values meets in the first two inputs.
OpCase WithSpecialValues(const OpDef& def, const OpCase& base) {
  const std::vector<double> special = {NAN, INFINITY, -INFINITY, 0, -0.0, 1, -1, 0.5, 2, -3, 200};
  const auto count = std::ssize(special);
  OpCase written = WithShapes(def, base, 0, {count, count}, {count, count});
  int position = 0;
  for (CaseTensor& tensor : written.inputs) {
    if (!SlotOf(def, tensor).dtypes.empty()) continue;
    tensor.shape = position++ % 2 == 0 ? Shape{count} : Shape{count, 1};
    tensor.values = Tensor::FromVector(special, tensor.shape);
    Resize(tensor, {count, count});
  }
  return written;
}

struct Cost {
  int64_t largest = 0;  // Elements of a variable.
  size_t ops = 0;
};

// Of the definition, whose inner values may be far larger than its inputs and outputs.
Cost CostOf(const OpDef& def, const OpCase& written, const OpCheckOptions& options) {
  const std::optional<OpUse> use = Realize(def, written, DTypesFor(def, written)[0], {});
  OPGRAD_REQUIRE(use, "its values do not fit.");
  const UseProgram built(*use, options);
  Request request{.values = use->values()};
  for (const Var& input : built.inputs()) request.feeds.push_back(input.id());
  for (const Var& output : built.outputs()) request.fetches.push_back(output.id());
  const Lowered lowered = Expand(built.program().graph(), request, {Backend::kReference});
  Cost cost{.ops = lowered.graph->ops.size()};
  for (const VarNode& var : lowered.graph->vars) {
    cost.largest = std::max(cost.largest, var.type.shape.count());
  }
  return cost;
}

// Multiplies one size until some value is large. Odd factors keep it divisible, and leave tails.
std::optional<OpCase> Grown(const OpDef& def, const OpCase& base, int64_t size,
                            const OpCheckOptions& options) try {
  constexpr size_t kMostOps = 1000;
  Cost before = CostOf(def, base, options);
  for (int64_t factor = 1; before.largest > 0 && factor < kLargeCount;) {
    // Aims as if the count grew with the size, in steps that are safe if it grows with its square.
    const int64_t step = std::min<int64_t>(kLargeCount / before.largest + 1, 4);
    factor = (factor * std::max<int64_t>(step, 2)) | 1;
    OpCase grown = WithSize(def, base, size, size * factor);
    before = CostOf(def, grown, options);
    if (before.largest > 8 * kLargeCount || before.ops > kMostOps) break;
    if (before.largest >= kLargeCount) return grown;
  }
  return {};
} catch (const Error&) {
  return {};  // An attribute or another size ties this one down.
}

class Sampler {
 public:
  Sampler(const OpDef& def, const OpCheckOptions& options) : def_(def), options_(options) {}

  std::vector<Sample> Run() {
    AddWritten();
    std::vector<Sample> bases;
    std::ranges::copy_if(samples_, std::back_inserter(bases),
                         [](const Sample& sample) { return sample.kind != Sample::kExample; });
    if (bases.empty()) return samples_;
    if (def_.broadcasts) AddBroadcasts(bases[0]);
    if (options_.values_only) return samples_;
    AddEdges(bases[0]);
    if (bases.size() > 1) AddEdges(bases[1 + options_.seed % (bases.size() - 1)]);
    if (def_.elementwise) {
      Add(Sample::kSpecial, bases[0], "special values", WithSpecialValues(def_, bases[0].written));
      Add(Sample::kLarge, bases[0], "enlarged",
          WithShapes(def_, bases[0].written, 0, {kLargeCount}, {kLargeCount}));
    } else if (std::ranges::any_of(RecordsOf(def_),
                                   [](const OpDef* d) { return HasKernels(*d); })) {
      AddLarge(bases);
    }
    return samples_;
  }

 private:
  void AddWritten() {
    const auto add = [&](Sample::Kind kind, std::string_view name, size_t i, OpCase written) {
      samples_.push_back({kind, StrCat(name, " ", i + 1), std::move(written)});
    };
    for (size_t i = 0; i < def_.examples.size(); ++i) {
      add(Sample::kExample, "example", i, def_.examples[i]);
    }
    for (size_t i = 0; i < def_.samples.size(); ++i)
      add(Sample::kGiven, "sample", i, def_.samples[i]);
    for (int i = 0; i < kGenerated && def_.generator; ++i) {
      add(Sample::kGiven, "generated sample", i,
          def_.generator(KeyOf(options_.seed).Fold("generate").Fold(i)));
    }
    for (size_t i = 0; i < def_.examples.size() && def_.samples.empty() && !def_.generator; ++i) {
      add(Sample::kDerived, "random values for example", i, Randomised(def_, def_.examples[i]));
    }
  }

  void Add(Sample::Kind kind, const Sample& base, std::string_view change, OpCase written) {
    samples_.push_back({kind, StrCat(base.label, ", ", change), std::move(written)});
  }

  void AddBroadcasts(const Sample& base) {
    const auto add = [&](size_t odd, const Shape& one, const Shape& others) {
      Add(Sample::kDerived, base, "reshaped", WithShapes(def_, base.written, odd, one, others));
    };
    add(0, {kTailCount}, {kTailCount});
    const size_t count = base.written.inputs.size();
    for (size_t odd = 0; odd < count && count > 1; ++odd) {
      add(odd, {3, 1}, {1, 3});
      add(odd, odd % 2 == 0 ? Shape{5} : Shape(), {2, 3, 5});
    }
  }

  void AddEdges(const Sample& base) {
    for (int64_t size : DistinctSizes(def_, base.written)) {
      Add(Sample::kEdge, base, "emptied", WithSize(def_, base.written, size, 0));
    }
    if (!base.written.inputs.empty()) {
      Add(Sample::kEdge, base, "made 0-d", WithShapes(def_, base.written, 0, {}, {}));
    }
  }

  // Each sample may take another path through a kernel, so each is grown along one of its sizes,
  // and along more if there are few samples. The seed decides which.
  void AddLarge(const std::vector<Sample>& bases) {
    const size_t each = std::max<size_t>(3 / bases.size(), 1);
    for (size_t i = 0; i < bases.size(); ++i) {
      const std::vector<int64_t> sizes = DistinctSizes(def_, bases[i].written);
      for (size_t tried = 0, added = 0; tried < sizes.size() && added < each; ++tried) {
        const int64_t size = sizes[(options_.seed + i + tried) % sizes.size()];
        if (auto grown = Grown(def_, bases[i].written, size, options_)) {
          Add(Sample::kLarge, bases[i], "enlarged", std::move(*grown));
          ++added;
        }
      }
    }
  }

  const OpDef& def_;
  const OpCheckOptions& options_;
  std::vector<Sample> samples_;
};

}  // namespace

std::vector<Sample> SamplesOf(const OpDef& def, const OpCheckOptions& options) {
  return Sampler(def, options).Run();
}

}  // namespace opgrad::testing
