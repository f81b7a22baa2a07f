// The only use of oneDNN's primitives. Versions 2 and 3 differ just in how one is described.

#include <oneapi/dnnl/dnnl.hpp>

#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/operators/nn/kernel/convolution.h"

namespace opgrad {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

constexpr auto kFloat = dnnl::memory::data_type::f32;

// Never destroyed, since an executor with static storage may outlive it otherwise.
const dnnl::engine& Engine() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

dnnl::primitive_attr OwnScratchpad() {
  dnnl::primitive_attr attr;
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attr;
}

struct Layouts {
  Desc x, w, y;
};

// As opgrad stores the arrays, or else left to oneDNN.
Layouts LayoutsOf(const ConvGeometry& g, bool any_images, bool any_weights) {
  const WindowAxis &rows = g.window.rows, &columns = g.window.columns;
  const Tag images = any_images ? Tag::any : (g.x.channels_last ? Tag::nhwc : Tag::nchw);
  Dims w = {g.group_outputs(), g.group_inputs(), rows.size, columns.size};
  if (g.groups > 1) w.insert(w.begin(), g.groups);
  return {{{g.x.batch, g.x.channels, rows.input, columns.input}, kFloat, images},
          {w, kFloat, any_weights ? Tag::any : (g.groups > 1 ? Tag::goihw : Tag::oihw)},
          {{g.y.batch, g.y.channels, rows.output, columns.output}, kFloat, images}};
}

// Empty if oneDNN cannot do it.
dnnl::primitive_desc Describe(const ConvGeometry& g, const Layouts& at) {
  const WindowAxis &r = g.window.rows, &c = g.window.columns;
  const Dims stride = {r.stride, c.stride}, gaps = {r.dilation - 1, c.dilation - 1};
  const Dims before = {r.before, c.before}, after = {r.after, c.after};
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  constexpr auto kTraining = dnnl::prop_kind::forward_training;
  using Forward = dnnl::convolution_forward::primitive_desc;
  using ToX = dnnl::convolution_backward_data::primitive_desc;
  using ToW = dnnl::convolution_backward_weights::primitive_desc;
#if DNNL_VERSION_MAJOR >= 3
  Forward forward(Engine(), kTraining, kDirect, at.x, at.w, at.y, stride, gaps, before, after,
                  OwnScratchpad(), true);
  const auto backward = [&]<typename Pass>() {
    return Pass(Engine(), kDirect, at.x, at.w, at.y, stride, gaps, before, after, forward,
                OwnScratchpad(), true);
  };
#else
  Forward forward({kTraining, kDirect, at.x, at.w, at.y, stride, gaps, before, after},
                  OwnScratchpad(), Engine(), true);
  const auto backward = [&]<typename Pass>() {
    return Pass({kDirect, at.x, at.w, at.y, stride, gaps, before, after}, OwnScratchpad(), Engine(),
                forward, true);
  };
#endif
  if (!forward || g.result == ConvResult::kY) return forward;
  if (g.result == ConvResult::kX) return backward.operator()<ToX>();
  return backward.operator()<ToW>();
}

bool IsTuned(const dnnl::primitive_desc& description) {
  if (!description) return false;
  const std::string_view name = description.impl_info_str();
  return !name.starts_with("ref") && name.find("gemm:") == std::string_view::npos;
}

// oneDNN's generated code counts bytes in 32 bits, and assumes that each window meets the input.
bool IsOrdinary(const ConvGeometry& g) {
  constexpr int64_t kMostElements = INT32_MAX / 64;
  for (const WindowAxis& a : {g.window.rows, g.window.columns}) {
    if (std::max(a.before, a.after) >= a.extent()) return false;
    if (std::max(a.stride, a.dilation) > a.input) return false;
  }
  return std::max({g.x.image_stride(), g.y.image_stride(), g.w.count()}) <= kMostElements;
}

// Primitives to run in order, on memory whose address is known only then.
class Sequence {
 public:
  explicit Sequence(const KernelContext& k) : k_(&k), stream_(Engine()) {}

  template <typename T>
  dnnl::memory Wrap(const Desc& layout, const Buffer<T>& buffer) {
    const dnnl::memory memory(layout, Engine(), DNNL_MEMORY_NONE);
    places_.push_back({memory, [buffer] { return static_cast<const void*>(buffer.data()); }});
    return memory;
  }

  // `plain` itself if it has this layout, and otherwise scratch memory.
  dnnl::memory InLayout(const Desc& layout, const dnnl::memory& plain) {
    return plain.get_desc() == layout ? plain : Scratch(layout);
  }

  void Add(const dnnl::primitive_desc_base& description,
           std::unordered_map<int, dnnl::memory> arguments) {
    const Desc scratchpad = description.scratchpad_desc();
    if (scratchpad.get_size() > 0) arguments[DNNL_ARG_SCRATCHPAD] = Scratch(scratchpad);
    steps_.push_back({dnnl::primitive(description.get()), std::move(arguments)});
  }

  void AddCopy(const dnnl::memory& from, const dnnl::memory& to) {
    if (from.get() == to.get()) return;
    Add(dnnl::reorder::primitive_desc(from, to, OwnScratchpad()),
        {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  void operator()() {
    for (const auto& [memory, address] : places_) {
      memory.set_data_handle(const_cast<void*>(address()));
    }
    for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    stream_.wait();
  }

 private:
  struct Place {
    dnnl::memory memory;
    std::function<const void*()> address;
  };
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, dnnl::memory> arguments;
  };

  dnnl::memory Scratch(const Desc& layout) {
    return Wrap(layout, k_->Scratch<std::byte>(static_cast<int64_t>(layout.get_size())));
  }

  const KernelContext* k_;
  dnnl::stream stream_;
  std::vector<Place> places_;
  std::vector<Step> steps_;
};

}  // namespace

Call BindOneDnnConvolution(const KernelContext& k, const ConvGeometry& g) {
  if (!IsOrdinary(g)) return {};
  LimitOneDnnInstructionSet();
  dnnl::primitive_desc description = Describe(g, LayoutsOf(g, !g.x.channels_last, true));
  if (!IsTuned(description)) description = Describe(g, LayoutsOf(g, true, true));
  if (!IsTuned(description)) return {};

  const Layouts plain = LayoutsOf(g, false, false);
  const ConvBuffers<float> buffers(k, g.result);
  Sequence sequence(k);
  std::unordered_map<int, dnnl::memory> arguments;
  const auto in_layout = [&](int name, const dnnl::memory& memory) {
    const Desc layout = description.query_md(dnnl::query::exec_arg_md, name);
    return arguments[name] = sequence.InLayout(layout, memory);
  };
  const auto read = [&](int name, const Desc& layout, const Buffer<const float>& buffer) {
    if (!buffer) return;
    const dnnl::memory given = sequence.Wrap(layout, buffer);
    sequence.AddCopy(given, in_layout(name, given));
  };
  const auto write = [&](int name, const Desc& layout) {
    const dnnl::memory out = sequence.Wrap(layout, buffers.out), result = in_layout(name, out);
    sequence.Add(description, arguments);
    sequence.AddCopy(result, out);
  };
  read(DNNL_ARG_SRC, plain.x, buffers.x);
  read(DNNL_ARG_WEIGHTS, plain.w, buffers.w);
  read(DNNL_ARG_DIFF_DST, plain.y, buffers.y);
  if (g.result == ConvResult::kX) write(DNNL_ARG_DIFF_SRC, plain.x);
  if (g.result == ConvResult::kW) write(DNNL_ARG_DIFF_WEIGHTS, plain.w);
  if (g.result == ConvResult::kY) write(DNNL_ARG_DST, plain.y);
  return sequence;
}

}  // namespace opgrad
