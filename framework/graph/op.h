// What an operator's file includes. An operator is one record:
//
//   OPGRAD_REGISTER_OP(mish)
//       .Doc("x * tanh(softplus(x)), element by element.")
//       .Input("X").Output("Out")
//       .Body([](Var x) { return x * Tanh(Softplus(x)); })
//       .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.303401, 0.0, 1.943959}}});
//
// A composite has a Body. A primitive has a Shape, a Kernel and a Gradient, or is Elementwise or a
// View. A record named `<type>_grad` declares nothing but how it is computed: its slots, attributes
// and shapes follow from `<type>`.

#pragma once

#include <cmath>
#include <initializer_list>
#include <string_view>

#include "opgrad/framework/core/element_loop.h"
#include "opgrad/framework/graph/op_adapters.h"
#include "opgrad/framework/registry/kernel.h"
#include "opgrad/version.h"

namespace opgrad {

struct OpRecord;

// The shape that the values of an elementwise op's inputs broadcast to.
Shape BroadcastInputs(const OpInfo& op);

inline namespace OPGRAD_ABI {

// Builds a record. Nothing here throws: a mistake is reported when the record is registered.
class OpBuilder {
 public:
  OpBuilder(std::string_view type, bool kernels_only = false, Location at = Here::current());
  OpBuilder(const OpBuilder&) = delete;
  ~OpBuilder();

  const OpRecord& record() const { return *record_; }

  // ---- What it is

  // What it computes and the shape of the result, for the manual.
  OpBuilder& Doc(std::string_view text);

  // Inputs share one dtype, the op's, unless they name their own.
  OpBuilder& Input(std::string_view name, SlotFlags flags = kPlainSlot);
  OpBuilder& Input(std::string_view name, DTypes own, SlotFlags flags = kPlainSlot);
  OpBuilder& Output(std::string_view name, SlotFlags flags = kPlainSlot);

  // The op's dtypes. By default: those of its plain kernels, or for a composite the floats.
  OpBuilder& Accepts(DTypes dtypes);

  // An attribute of the default's type, one that must be given, and one that may be absent.
  OpBuilder& Attr(std::string_view name, const Attribute& default_value, std::string_view doc);
  OpBuilder& RequiredAttr(std::string_view name, AttrType type, std::string_view doc);
  OpBuilder& OptionalAttr(std::string_view name, AttrType type, std::string_view doc);

  // A list of integers that may depend on sizes. Known ones are stored in the attribute; otherwise
  // they come through the static input `slot`, which this declares.
  OpBuilder& SizesAttr(std::string_view name, std::string_view slot, std::string_view doc,
                       bool required = true);

  // Limit the attribute declared last. Both ends of a range are allowed.
  OpBuilder& Range(double min, double max = INFINITY);
  OpBuilder& OneOf(std::initializer_list<std::string_view> choices);

  // Declares the optional input "Key". An op that is given none gets a key of its own, which
  // differs from run to run. A body passes its key on.
  OpBuilder& Random();

  // Applies declarations that several records share.
  OpBuilder& With(void (*declare)(OpBuilder&));

  // ---- How it is computed

  // `rule(const OpInfo&)` checks the inputs and returns a Shape or a TensorType, or a vector of
  // either for several outputs. It must allow for kUnknown sizes, and runs again once they are
  // known. A composite may have one too, for its own messages.
  template <typename F>
  OpBuilder& Shape(F rule) {
    return SetShapeRule([rule](const OpInfo& op) { return adapters::ToTypes(op, rule(op)); });
  }

  // `body` takes a `const OpContext&`, a Var for each input, or both, and returns a Var or Vars.
  // If the record also has a Shape and a Gradient, the body runs only at planning, with known
  // sizes.
  template <typename F>
  OpBuilder& Body(F body) {
    return SetBody(
        [body](const OpContext& op) { return adapters::ToVars(adapters::CallWithVars(body, op)); });
  }

  // The plain kernel of a primitive, `[]<typename T>(const KernelContext& k)`, for each dtype in
  // kSet. If it returns nothing, it does the work. If it returns a Call, it runs once, at planning,
  // and the Call does the work. Either is called on the executor's thread, and may use ParallelFor
  // and throw.
  template <DTypes kSet = kFloats, typename F>
  OpBuilder& Kernel(F kernel) {
    return AddKernels<kSet>(Backend::kReference, kernel);
  }

  // A kernel of the same form for the cpu back end, which is checked against the plain definition.
  template <DTypes kSet = kFloats, typename F>
  OpBuilder& FastKernel(F kernel) {
    return AddKernels<kSet>(Backend::kCpu, kernel);
  }

  // A primitive from a scalar function, `[](auto x, auto y)`. Inputs broadcast, and the op is fused
  // with its neighbours.
  template <DTypes kSet = kFloats, typename F>
  OpBuilder& Elementwise(F scalar) {
    ForEachDType<kSet>([&]<typename T>() {
      using ScalarLoop = decltype(adapters::MakeScalarLoop<T>(scalar));
      AddScalarLoop(DTypeOf<T>(), ScalarLoop{scalar}, ScalarLoop::kArity, ScalarLoop::kPredicate);
    });
    return *this;
  }

  // An elementwise primitive whose loop depends on attributes or dtypes. It gets the inputs whose
  // values are read, broadcast, in any order of elements; so `make` sees every variable as flat.
  OpBuilder& ElementwiseLoop(DTypes dtypes, Loop (*make)(const OpInfo&),
                             Backend backend = Backend::kReference);

  // A vector loop for an elementwise operator's floats.
  OpBuilder& Vectorized(ElementLoop (*find)(DType));

  // A primitive whose output holds the very bytes of its first input, so that it costs nothing.
  OpBuilder& View();

  // Promises that the kernels cannot fail, and are right if `output` is the memory of `input`. If
  // that input is state that the output replaces, or is read no more, it is then overwritten.
  OpBuilder& InPlace(std::string_view output, std::string_view input);

  // The result does not follow from inputs and attributes alone, so the op is never merged with
  // another or computed at planning. An op that reads a host object is impure.
  OpBuilder& Impure();

  // ---- What the cpu back end may do with it

  // Each output is this window of the first input. Readers then take it from where it lies if they
  // can, and it is copied only for those that cannot.
  OpBuilder& Windows(std::vector<Window> (*windows)(const OpInfo&));

  // The output is the first input, summed down to the given shape of the same rank. The sum can
  // then end a fused chain.
  OpBuilder& SumsTo(opgrad::Shape (*kept)(const OpInfo&));

  // The slots `images` hold [N, C, ...], and with the attributes that `rule` adds they hold
  // [N, ..., C]. `arriving` says whether an input lies that way already. The rule declines by
  // adding none. Chains of such ops then stay channels-last, and so does the `_grad` operator.
  OpBuilder& ChannelsLast(std::initializer_list<std::string_view> images,
                          Attrs (*rule)(const OpInfo&, bool arriving));

  // Cheaper ops for this one, once sizes are known. `rule` has the form of a body, may look at how
  // its inputs are made (ProducerOf, UniformValue), and may add only primitives. It declines by
  // returning an empty Var, or one of another type than the output.
  template <typename F>
  OpBuilder& Rewrite(F rule) {
    return SetRewrite(
        [rule](const OpContext& op) { return adapters::ToVars(adapters::CallWithVars(rule, op)); });
  }

  // ---- How it is differentiated: by this rule, else by `<type>_grad`, else through its body

  // `rule` takes a `const GradContext&`, the Vars (dy, y, inputs...) as far as it needs them, or
  // both. It returns a gradient for each input in order, where an empty or missing Var means zero.
  template <typename F>
  OpBuilder& Gradient(F rule) {
    return SetGradient([rule](const GradContext& op) {
      return adapters::ToVars(adapters::CallWithVars(rule, op));
    });
  }

  // The gradient is truly zero.
  OpBuilder& NotDifferentiable();

  // The rule's gradients may have a broadcast shape, and are summed to their inputs' shapes.
  // Elementwise implies it.
  OpBuilder& Broadcasts();

  // ---- How it is checked

  // Shown in the manual, and run. Floats are compared to about six digits.
  OpBuilder& Example(std::initializer_list<Given> inputs, std::initializer_list<Given> outputs,
                     const Attrs& attrs = {});

  // Inputs for the checks of kernels and gradients, beyond the examples.
  OpBuilder& Sample(std::initializer_list<Given> inputs, const Attrs& attrs = {});
  OpBuilder& Samples(OpCase (*generate)(RandomKey));

  // A use that must be refused with a message that holds `error`.
  OpBuilder& Invalid(std::initializer_list<Given> inputs, const Attrs& attrs,
                     std::string_view error);

  // Where random values of an input are drawn from.
  OpBuilder& Domain(std::string_view input, double low, double high);

  // A relative tolerance in place of the checks' own. The report shows it.
  OpBuilder& Tolerance(double relative);

 private:
  template <DTypes kSet, typename F>
  OpBuilder& AddKernels(Backend backend, const F& kernel) {
    ForEachDType<kSet>([&]<typename T>() {
      const auto typed = [kernel](const KernelContext& k) {
        if constexpr (std::is_invocable_v<const F&, const KernelContext&>) {
          return kernel(k);
        } else {
          return kernel.template operator()<T>(k);
        }
      };
      if constexpr (std::is_void_v<std::invoke_result_t<decltype(typed), const KernelContext&>>) {
        AddKernel({.backend = backend, .dtypes = DTypeOf<T>(), .run = typed});
      } else {
        AddKernel({.backend = backend, .dtypes = DTypeOf<T>(), .bind = typed});
      }
    });
    return *this;
  }

  OpBuilder& SetShapeRule(ShapeRule rule);
  OpBuilder& SetBody(opgrad::Body body);
  OpBuilder& SetRewrite(opgrad::Body rule);
  OpBuilder& SetGradient(GradientRule rule);
  OpBuilder& AddKernel(const KernelDef& kernel);
  void AddScalarLoop(DType dtype, const Loop& loop, size_t arity, bool predicate);
  void MarkElementwise(bool predicate);
  void NoteMistake(const std::string& mistake);
  AttrDef* LastAttr();
  OpCase MakeCase(std::initializer_list<Given> inputs, std::initializer_list<Given> outputs,
                  const Attrs& attrs);

  std::unique_ptr<OpRecord> record_;
};

// Queues a record for the registry.
struct OpRegistration {
  OpRegistration(const OpBuilder& builder) noexcept;
};

}  // namespace OPGRAD_ABI
}  // namespace opgrad

// Defines the operator `type`. Use it at namespace scope.
#define OPGRAD_REGISTER_OP(type)                                            \
  [[maybe_unused]] static const ::opgrad::OpRegistration opgrad_op_##type = \
      ::opgrad::OpBuilder(#type)

// Adds kernels to an operator that is defined elsewhere. The latest is offered an op first.
#define OPGRAD_REGISTER_KERNEL(type)                                            \
  [[maybe_unused]] static const ::opgrad::OpRegistration opgrad_kernel_##type = \
      ::opgrad::OpBuilder(#type, true)
