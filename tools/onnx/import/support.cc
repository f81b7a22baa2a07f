// Finds all that a model needs and the importer lacks, before any of it is converted.

#include <algorithm>

#include "opgrad/framework/registry/registry.h"
#include "opgrad/tools/onnx/import/importer.h"

namespace opgrad::onnx {
namespace {

class Survey {
 public:
  explicit Survey(const Model& model) : functions_(model) {
    for (const auto* list : {&model.graph.inputs, &model.graph.outputs}) {
      for (const ValueInfo& info : *list) {
        if (info.kind != ValueInfo::kTensor) {
          ++lacking_["an input or output that is not a tensor"];
        } else if (info.element != Element::kUndefined) {
          Check(info.element);
        }
      }
    }
    for (pending_ = {&model.graph}; !pending_.empty();) {
      const GraphDef& graph = *pending_.back();
      pending_.pop_back();
      for (const Initializer& initializer : graph.initializers) Check(initializer.array.element);
      for (const Node& node : graph.nodes) Check(node);
    }
  }

  void Report() const {
    std::vector<std::string> items;
    for (const auto& [what, count] : lacking_) {
      items.push_back(count == 1 ? what : StrCat(what, " (", count, " times)"));
    }
    OPGRAD_REQUIRE(items.empty(), "it uses what is not supported: ", Join(items, "; "), ".",
                   lacks_custom_ ? " A node of another domain than ONNX's needs a registered "
                                   "operator of its name: load a plug-in that has one."
                                 : "");
  }

 private:
  void Check(Element element) {
    if (!HasCarrier(element)) ++lacking_[StrCat("the element type ", element)];
  }

  void Check(const NodeAttrs& attrs) {
    for (const auto& [name, attr] : attrs) {
      for (const GraphDef& graph : attr.graphs) pending_.push_back(&graph);
      for (const Array& array : attr.arrays) Check(array.element);
    }
  }

  void Check(const Node& node) {
    Check(node.attrs);
    const std::string type = Escaped(node.type);
    const auto converter = AllConverters().find(node.type);
    if (const Function* function = functions_.Find(node)) {
      if (!called_.insert(function).second) return;
      pending_.push_back(&function->body);
      Check(function->defaults);
    } else if (!node.domain.empty()) {
      if (FindOp(node.type) != nullptr) return;
      ++lacking_[StrCat(type, " of the domain ", Quoted(node.domain))];
      lacks_custom_ = true;
    } else if (converter == AllConverters().end()) {
      ++lacking_[type];
    } else if (node.inputs.size() > converter->second.inputs) {
      ++lacking_[StrCat(type, " with ", node.inputs.size(), " inputs")];
    } else {
      for (const auto& [name, attr] : node.attrs) {
        if (!converter->second.Takes(name)) {
          ++lacking_[StrCat(type, " with the attribute ", Quoted(name))];
        } else if (name == "to" && !attr.ints.empty()) {
          Check(static_cast<Element>(attr.ints[0]));
        }
      }
    }
  }

  Functions functions_;
  std::vector<const GraphDef*> pending_;
  std::set<const Function*> called_;
  std::map<std::string, int> lacking_;
  bool lacks_custom_ = false;
};

}  // namespace

void RequireSupported(const Model& model) { Survey(model).Report(); }

}  // namespace opgrad::onnx
