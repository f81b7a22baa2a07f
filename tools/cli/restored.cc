#include "opgrad/tools/cli/restored.h"

#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/tools/cli/command.h"

DECLARE_string(checkpoint);
DECLARE_bool(inference);

namespace opgrad::cli {

Restored Restore(const Program& program) {
  const Scope scope;
  const bool trained = !FLAGS_checkpoint.empty();
  if (trained) LoadCheckpoint(FLAGS_checkpoint, program, scope, {.allow_extra = true});
  const bool inference = FlagIsGiven("inference") ? FLAGS_inference : trained;
  return {inference ? program.ForInference() : program, scope};
}

}  // namespace opgrad::cli
