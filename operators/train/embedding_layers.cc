#include "opgrad/operators/train/embedding_layers.h"

#include "opgrad/operators/nn/embedding.h"
#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

Var Embedding(const Operand& ids, int64_t count, int64_t size, std::string_view name,
              const EmbeddingOptions& options) {
  LayerBuilder layer("embedding", ids, name, options.dtype);
  OPGRAD_REQUIRE(count >= 0 && size >= 0, layer.place(), " has a table of ", count, " by ", size,
                 "; neither may be negative.");
  const Var table = layer.Parameter("w", {count, size}, options.init);
  return layer.Finish(functional::Embedding(ids, table, options.padding_idx));
}

}  // namespace opgrad
