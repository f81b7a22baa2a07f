// Operators that `opgrad check` must survive.

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/framework/graph/op.h"

namespace opgrad {
namespace {

// A copy whose fast kernel first calls `kAct`.
template <void (*kAct)()>
void CopyAfter(OpBuilder& op) {
  op.Doc("x.").Input("X").Output("Out").Body([](Var x) { return x; });
  op.FastKernel([]<typename T>(const KernelContext& k) {
    kAct();
    std::ranges::copy(k.Input<T>("X"), k.Output<T>("Out").begin());
  });
  op.Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}});
}

void Crash() { std::raise(SIGSEGV); }
void Exit() { std::_Exit(0); }
void Hang() { pause(); }
void ThrowMarkup() { Fail("</failure> & \"]]>\" \x01 \xff \xc3\xa9"); }
void FailOnBaseline() { OPGRAD_REQUIRE(InstructionSet() != "baseline", "no vectors."); }
void Behave() {}

}  // namespace

OPGRAD_REGISTER_OP(crashes).With(CopyAfter<Crash>);
OPGRAD_REGISTER_OP(exits).With(CopyAfter<Exit>);
OPGRAD_REGISTER_OP(hangs).With(CopyAfter<Hang>);
OPGRAD_REGISTER_OP(throws_markup).With(CopyAfter<ThrowMarkup>);
OPGRAD_REGISTER_OP(needs_vectors).With(CopyAfter<FailOnBaseline>);
OPGRAD_REGISTER_OP(well_behaved).With(CopyAfter<Behave>);

}  // namespace opgrad
