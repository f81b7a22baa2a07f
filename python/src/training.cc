#include "opgrad/operators/train/optimizers.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/apply.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

OPGRAD_PYTHON_TYPE(Rate, "opgrad._typing.Rate");
OPGRAD_PYTHON_TYPE(OptimizerFunction, "collections.abc.Callable[[ParameterUpdate], None]");
OPGRAD_PYTHON_TYPE(Gradients, "collections.abc.Sequence[Var | None]");

LearningRate ToRate(nb::handle rate) {
  if (nb::isinstance<LearningRate>(rate)) return nb::cast<LearningRate>(rate);
  if (nb::isinstance<Var>(rate)) return nb::cast<Var>(rate);
  if (const nb::object number = AsNumber(rate); number.is_valid()) return nb::cast<double>(number);
  OPGRAD_REQUIRE(PyCallable_Check(rate.ptr()),
                 "a learning rate is a number, a Var or a function of the step, not ", KindOf(rate),
                 ".");
  return [schedule = nb::borrow(rate)](const Var& step) { return ToVar(CallBack(schedule, step)); };
}

// Python may keep this object after the update that it refers to has gone.
struct UpdateHandle {
  const ParameterUpdate* operator->() const {
    OPGRAD_REQUIRE(update != nullptr,
                   "a ParameterUpdate is valid only during the optimizer's call.");
    return update;
  }

  const ParameterUpdate* update;
};

Optimizer ToOptimizer(nb::handle function) {
  return [function](const ParameterUpdate& update) {
    const nb::object handle = nb::cast(UpdateHandle{&update});
    const std::unique_ptr<UpdateHandle, void (*)(UpdateHandle*)> expire(
        nb::inst_ptr<UpdateHandle>(handle), [](UpdateHandle* gone) { gone->update = nullptr; });
    CallBack(function, handle);
  };
}

void BindUpdate(nb::module_& module) {
  nb::class_<UpdateHandle>(module, "ParameterUpdate",
                           "What an optimizer, which may be any function, gets for each parameter.")
      .def_prop_ro("parameter", [](const UpdateHandle& self) { return self->parameter(); })
      .def_prop_ro("gradient", [](const UpdateHandle& self) { return self->gradient(); })
      .def(
          "step", [](const UpdateHandle& self) { return self->Step(); },
          "How many steps this optimizer has made.")
      .def(
          "rate",
          [](const UpdateHandle& self, const Rate& rate) { return self->Rate(ToRate(rate)); },
          "rate"_a, "The value of `rate` for this step, in the parameter's dtype.")
      .def(
          "moment",
          [](const UpdateHandle& self, std::string_view name, double initial) {
            return self->Moment(name, initial);
          },
          "name"_a, "initial"_a = 0.0, "State of the parameter's shape and dtype.")
      .def(
          "set",
          [](const UpdateHandle& self, const Var& state, const Var& value) {
            self->Set(state, value);
          },
          "state"_a, "value"_a, "Replaces the parameter or one of its moments.");
}

void BindSchedules(nb::module_& module) {
  nb::class_<LearningRate>(module, "LearningRate", "A schedule, which needs no new plan.")
      .def(
          "__call__",
          [](const LearningRate& self, const Var& step) {
            const Editing editing(step);
            return self(step);
          },
          "step"_a);
  module.def(
      "warm_up", [](int64_t steps, const Rate& then) { return WarmUp(steps, ToRate(then)); },
      "steps"_a, "then"_a,
      "Rises in `steps` equal parts to the first rate of `then`, which follows.");
  module.def(
      "step_decay",
      [](const Rate& rate, int64_t every, double factor) {
        return StepDecay(ToRate(rate), every, factor);
      },
      "rate"_a, "every"_a, "factor"_a = 0.1, "rate * factor ** (step // every)");
  module.def(
      "exponential_decay",
      [](const Rate& rate, double factor) { return ExponentialDecay(ToRate(rate), factor); },
      "rate"_a, "factor"_a, "rate * factor ** step");
  module.def(
      "cosine_decay",
      [](const Rate& rate, int64_t steps, double last) {
        return CosineDecay(ToRate(rate), steps, last);
      },
      "rate"_a, "steps"_a, "last"_a = 0.0,
      "Half a cosine wave from `rate` down to `last`, which it reaches after `steps` steps.");
}

template <typename Class, typename T>
struct Setting {
  const char* name;
  T Class::* member;
};

// The settings become keywords, with the defaults of the struct.
template <typename Class, typename... Ts>
void BindOptimizer(nb::module_& module, const char* name, Setting<Class, Ts>... settings) {
  const Class defaults;
  nb::class_<Class>(module, name, "An optimizer with PyTorch's formula and defaults.")
      .def(
          "__init__",
          [=](Class* self, const Rate& rate, Ts... values) {
            Class optimizer{ToRate(rate)};
            ((optimizer.*settings.member = values), ...);
            new (self) Class(optimizer);
          },
          "learning_rate"_a.sig("...") = defaults.learning_rate, nb::kw_only(),
          (nb::arg(settings.name) = defaults.*settings.member)...)
      .def(
          "__call__",
          [](const Class& self, const UpdateHandle& update) { self(*update.operator->()); },
          "update"_a);
}

template <typename Class>
void BindAdam(nb::module_& module, const char* name) {
  BindOptimizer(module, name, Setting{"beta1", &Class::beta1}, Setting{"beta2", &Class::beta2},
                Setting{"epsilon", &Class::epsilon}, Setting{"weight_decay", &Class::weight_decay});
}

void BindOptimizers(nb::module_& module) {
  BindOptimizer(module, "Sgd", Setting{"weight_decay", &Sgd::weight_decay});
  BindOptimizer(module, "Momentum", Setting{"momentum", &Momentum::momentum},
                Setting{"nesterov", &Momentum::nesterov},
                Setting{"weight_decay", &Momentum::weight_decay});
  BindOptimizer(module, "Adagrad", Setting{"initial_squares", &Adagrad::initial_squares},
                Setting{"epsilon", &Adagrad::epsilon},
                Setting{"weight_decay", &Adagrad::weight_decay});
  BindOptimizer(module, "RMSProp", Setting{"alpha", &RMSProp::alpha},
                Setting{"epsilon", &RMSProp::epsilon},
                Setting{"weight_decay", &RMSProp::weight_decay});
  BindAdam<Adam>(module, "Adam");
  BindAdam<AdamW>(module, "AdamW");
}

Program ProgramOfAny(const Vars& vars) {
  for (const Var& var : vars) {
    if (var) return var.program();
  }
  Fail("the list holds no Var.");
}

}  // namespace

void BindTraining(nb::module_& module) {
  BindSchedules(module);
  BindUpdate(module);
  BindOptimizers(module);
  module.def(
      "minimize",
      [](const Var& loss, const OptimizerFunction& optimizer, const std::string& name,
         const std::optional<Vars>& parameters, std::optional<double> max_gradient_norm) {
        const Editing editing(loss);
        return Minimize({loss, Caller()}, ToOptimizer(optimizer),
                        {name, parameters, max_gradient_norm});
      },
      "loss"_a, "optimizer"_a, nb::kw_only(), "name"_a = "", "parameters"_a = nb::none(),
      "max_gradient_norm"_a = nb::none(),
      "Appends the backward pass of a scalar and a step of the optimizer. Returns the update's "
      "name.");
  module.def(
      "apply_gradients",
      [](const Vars& parameters, const Gradients& gradients, const OptimizerFunction& optimizer,
         const std::string& name, std::optional<double> max_gradient_norm) {
        const Editing editing(ProgramOfAny(parameters));
        return ApplyGradients(parameters, ToVars(gradients), ToOptimizer(optimizer),
                              {.name = name, .max_gradient_norm = max_gradient_norm}, Caller());
      },
      "parameters"_a, "gradients"_a, "optimizer"_a, nb::kw_only(), "name"_a = "",
      "max_gradient_norm"_a = nb::none(), "As minimize, for gradients from anywhere.");
  module.def(
      "global_norm",
      [](const Vars& gradients) {
        const Editing editing(ProgramOfAny(gradients));
        return GlobalNorm(gradients);
      },
      "gradients"_a, "The 2-norm of all their elements together, in float64.");
  module.def(
      "clip_by_global_norm",
      [](const Vars& gradients, double max_norm) {
        const Editing editing(ProgramOfAny(gradients));
        return ClipByGlobalNorm(gradients, max_norm);
      },
      "gradients"_a, "max_norm"_a, "Scales them down together if their norm exceeds `max_norm`.");
}

}  // namespace opgrad::python
