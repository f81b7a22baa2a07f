#pragma once

#include <set>
#include <tuple>

#include "opgrad/tools/onnx/import/converter.h"
#include "opgrad/tools/onnx/import/known_values.h"
#include "opgrad/tools/onnx/onnx.h"

namespace opgrad::onnx {
namespace recognize {
class Source;
}

// A model's own functions, by domain, name and overload.
class Functions {
 public:
  explicit Functions(const Model& model);

  // The one that `node` calls, or null.
  const Function* Find(const Node& node) const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Key, const Function*> functions_;
};

// The names that one graph, or one call of a function, defines.
struct Frame {
  Frame* outer = nullptr;  // The graph whose names this one sees too.
  const Opsets* opsets = nullptr;
  const AttrsByName* attrs = nullptr;  // Of the function call that the graph is part of.
  Var taken;                           // See Call::Run.
  bool main = false;
  const recognize::Source* source = nullptr;  // Of the main graph, whose patterns are fused.
  std::map<std::string, Value, std::less<>> values;
};

// Turns one model into one program. Subgraphs and functions are inlined.
class Importer {
 public:
  // Ops count as made at `file`, on the line of their node's index. With a sample, which may be
  // null, inputs take its shapes.
  Importer(const Model& model, std::string file, const ImportOptions& options, Sample* sample);

  // Call it once.
  ImportedModel Import();
  const std::vector<Element>& output_elements() const { return output_elements_; }

  // ---- For Call

  const Program& program() const { return result_.program; }
  KnownValues& known() { return known_; }
  Values Inline(const GraphDef& graph, Frame& frame, const Values& inputs);
  void Spend(int64_t nodes);

 private:
  void DeclareInputs(Frame& frame);
  Value DeclareInput(const ValueInfo& input);
  void DeclareInitializers(Frame& frame);
  void ConvertNodes(const GraphDef& graph, Frame& frame);
  void ConvertNode(const Node& node, Frame& frame);
  Values CallFunction(const Function& function, const Call& call);
  Value Lookup(Frame& frame, const std::string& name);
  void Define(Frame& frame, const std::string& name, Value value);
  void Vacate(const std::string& name);

  const Model& model_;
  const std::string file_;
  const ImportOptions& options_;
  Sample* const sample_;
  const Functions functions_;
  ImportedModel result_;
  KnownValues known_;
  std::vector<Element> output_elements_;
  std::set<VarId> named_;
  int depth_ = 0;
  int64_t inlined_ = 0;
};

// An operator's type for a message: Quoted, without the quotes.
inline std::string Escaped(std::string_view type) {
  const std::string quoted = Quoted(type);
  return quoted.substr(1, quoted.size() - 2);
}

// One Error that lists every operator, attribute and element type that the importer lacks.
void RequireSupported(const Model& model);

// A node of another domain than ONNX's, as the registered operator of its name.
Values ApplyRegistered(const Call& call);

}  // namespace opgrad::onnx
