#include "opgrad/tools/cli/manual.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <map>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad::cli {
namespace {

// An operator's family is the folder of its file. A grad op is described with its forward op.
std::map<std::string, std::vector<const OpDef*>> ByFamily(const std::vector<const OpDef*>& ops) {
  std::map<std::string, std::vector<const OpDef*>> families;
  for (const OpDef* def : ops) {
    if (def->forward != nullptr) continue;
    const std::filesystem::path file = def->location ? def->location.file : "";
    families[file.parent_path().filename()].push_back(def);
  }
  return families;
}

std::string DescribeSlots(const std::vector<SlotDef>& slots) {
  constexpr std::pair<SlotFlags, const char*> kMarks[] = {{kDuplicable, "list"},
                                                          {kOptional, "optional"},
                                                          {kIntermediate, "intermediate"},
                                                          {kShapeOnly, "shape only"},
                                                          {kStatic, "needed at planning"}};
  std::vector<std::string> described;
  for (const SlotDef& slot : slots) {
    std::vector<std::string> notes;
    if (!slot.dtypes.empty()) {
      notes.push_back(slot.dtypes == kAnyDType ? "any dtype" : ToString(slot.dtypes));
    } else if (slot.Is(kNoGradient) && !slot.Is(kShapeOnly | kStatic)) {
      notes.emplace_back("no gradient");
    }
    for (const auto& [flag, mark] : kMarks) {
      if (slot.Is(flag)) notes.emplace_back(mark);
    }
    if (!slot.sizes_attr.empty()) notes = {StrCat("`", slot.sizes_attr, "` as variables")};
    described.push_back(StrCat("`", slot.name, "`", notes.empty() ? "" : " (" + Join(notes) + ")"));
  }
  return described.empty() ? "none" : Join(described);
}

std::string DescribeAttr(const AttrDef& attr) {
  std::string terms = ToString(attr.type);
  if (attr.range) {
    terms += std::isinf(attr.range->high)
                 ? StrCat(" from ", attr.range->low)
                 : StrCat(" from ", attr.range->low, " to ", attr.range->high);
  }
  if (!attr.choices.empty()) terms = Join(attr.choices, " | ");
  terms += attr.default_value ? StrCat(", default ", *attr.default_value)
           : attr.required    ? ", required"
                              : ", optional";
  return StrCat("`", attr.name, "` (", terms, "): ", attr.doc);
}

std::string DescribeGradient(const OpDef& def) {
  if (def.not_differentiable) return "none (zero)";
  if (def.gradient) return "its own rule";
  if (const OpDef* grad = FindOp(StrCat(def.type, kGradOpSuffix))) {
    return StrCat("`", grad->type, "`", grad->body || grad->gradient ? "" : ", first order only");
  }
  return def.body ? "through its body" : "missing";
}

std::vector<std::string> Facts(const OpDef& def) {
  std::vector<std::string> facts = {StrCat("Inputs: ", DescribeSlots(def.inputs),
                                           ". Outputs: ", DescribeSlots(def.outputs), ".")};
  for (const AttrDef& attr : def.attrs) facts.push_back(DescribeAttr(attr));
  facts.push_back(StrCat(def.body   ? "Composite"
                         : def.view ? "View"
                                    : "Primitive",
                         def.elementwise ? ", elementwise" : "", ", for ",
                         def.dtypes == kAnyDType ? "any dtype" : ToString(def.dtypes),
                         ". Gradient: ", DescribeGradient(def), "."));
  return facts;
}

std::string DescribeExample(const OpDef& def, const OpCase& example) {
  const auto describe = [](const std::vector<CaseTensor>& tensors) {
    std::vector<std::string> parts;
    for (const CaseTensor& tensor : tensors) {
      parts.push_back(tensor.values.defined() && tensor.values.count() > 0
                          ? StrCat(tensor.slot, "=", tensor.values)
                          : StrCat(tensor.slot, " of shape ", tensor.shape));
    }
    return parts;
  };
  std::vector<std::string> arguments = describe(example.inputs);
  for (const auto& [name, value] : example.attrs) arguments.push_back(StrCat(name, "=", value));
  return StrCat(def.type, "(", Join(arguments), ")\n  -> ", Join(describe(example.outputs)), "\n");
}

// Keeps formulas from being read as markup. Code spans stay as they are.
std::string EscapeMarkdown(std::string_view text) {
  std::string escaped;
  bool in_code = false;
  for (char c : text) {
    in_code ^= c == '`';
    if (!in_code && (c == '*' || c == '<' || c == '\\' || c == '~' || c == '$')) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

std::string ListOps(const std::vector<const OpDef*>& ops) {
  std::string text;
  for (const auto& [family, defs] : ByFamily(ops)) {
    text += family + "\n";
    for (const OpDef* def : defs) {
      constexpr size_t kWidth = 66;
      std::string summary = def->doc.substr(0, def->doc.find(". "));
      if (summary.ends_with('.')) summary.pop_back();
      if (summary.size() > kWidth)
        summary = summary.substr(0, summary.rfind(' ', kWidth - 4)) + " ...";
      text += fmt::format("  {:30} {}\n", def->type, summary);
    }
  }
  return text;
}

std::string DescribeOp(const OpDef& def) {
  std::string text = StrCat(def.type, ": ", def.doc, "\n\n");
  for (std::string fact : Facts(def)) {
    std::erase(fact, '`');
    text += StrCat("  ", fact, "\n");
  }
  for (const OpCase& example : def.examples) text += "\n" + DescribeExample(def, example);
  return text;
}

std::string Manual(const std::vector<const OpDef*>& ops) {
  std::string text =
      "# Operators\n\n"
      "Generated from the operators' records by `opgrad ops --markdown > docs/operators.md`.\n"
      "`opgrad check` runs every example.\n\n"
      "Inputs share one dtype unless they name their own. Elementwise operators broadcast as in\n"
      "NumPy, and a negative axis counts from the end. An operator's C++ function has its name in\n"
      "CamelCase, and is declared in its family's folder under `operators/`. Optimizers are used\n"
      "through `Minimize`. Parts of other operators, such as `unslice`, have only `Apply`.\n\n";
  const auto families = ByFamily(ops);
  for (const auto& [family, defs] : families) {
    std::vector<std::string> links;
    for (const OpDef* def : defs) links.push_back(StrCat("[", def->type, "](#", def->type, ")"));
    text += StrCat("- **", family, ":** ", Join(links), "\n");
  }
  for (const auto& [family, defs] : families) {
    text += StrCat("\n## The ", family, " family\n");
    for (const OpDef* def : defs) {
      text += StrCat("\n### ", def->type, "\n\n", EscapeMarkdown(def->doc), "\n\n");
      for (const std::string& fact : Facts(*def)) text += StrCat("- ", EscapeMarkdown(fact), "\n");
      text += "\n```\n";
      for (const OpCase& example : def->examples) text += DescribeExample(*def, example);
      text += "```\n";
    }
  }
  return text;
}

}  // namespace opgrad::cli
