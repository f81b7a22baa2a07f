#include "opgrad/operators/train/embedding_layers.h"

#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/nn/embedding.h"

namespace opgrad {

Var Embedding(const Operand& ids, int64_t count, int64_t size, std::string_view name,
              const EmbeddingOptions& options) {
  const CallSite site(ids);
  OPGRAD_REQUIRE(count >= 0 && size >= 0, ids.at(), ": Embedding's table is ", count, " by ", size,
                 "; neither may be negative.");
  const Program program = ids.var().program();
  Graph::Transaction transaction(program.graph());
  const std::string prefix = name.empty() ? program.FreshName("embedding") : std::string(name);
  const Var table = program.Parameter(prefix + ".w", {count, size}, options.init, options.dtype);
  const Var rows = functional::Embedding(ids, table, options.padding_idx);
  transaction.Commit();
  return rows;
}

}  // namespace opgrad
