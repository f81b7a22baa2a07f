#pragma once

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/graph/apply.h"

// Recurrent networks. docs/operators.md describes each operator.
namespace opgrad {

// For G gates (4 in an LSTM, 3 in a GRU), I inputs and H hidden units.
struct RecurrentWeights {
  Var weight_ih;         // [I, G H]
  Var weight_hh;         // [H, G H]
  Var bias_ih, bias_hh;  // [G H], or empty.
};

struct RecurrentOptions {
  Var h0, c0;  // The initial state, [batch, H], or empty for zeros. Only an LSTM has c0.
  bool batch_first = false;
};

struct RecurrentResult {
  Var output;  // h after each step.
  Var h, c;    // The final state. Only an LSTM has c.
};

namespace functional {

inline RecurrentResult Lstm(const Operand& x, const RecurrentWeights& w,
                            const RecurrentOptions& options = {}) {
  const Vars out =
      ApplyAll("lstm", {x, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, options.h0, options.c0},
               {{"batch_first", options.batch_first}});
  return {out[0], out[1], out[2]};
}

inline RecurrentResult Gru(const Operand& x, const RecurrentWeights& w,
                           const RecurrentOptions& options = {}) {
  OPGRAD_REQUIRE(!options.c0, x.at(), ": a GRU has no cell state. Leave c0 empty.");
  const Vars out = ApplyAll("gru", {x, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, options.h0},
                            {{"batch_first", options.batch_first}});
  return {out[0], out[1]};
}

}  // namespace functional
}  // namespace opgrad
