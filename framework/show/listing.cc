#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "opgrad/framework/core/printable.h"
#include "opgrad/framework/show/outline.h"
#include "opgrad/framework/show/show.h"

namespace opgrad {
namespace {

// In quotes only if it could be taken for something else.
std::string ListedName(const std::string& name) {
  const bool plain =
      name.find_first_of(" ,=\"()[]") == std::string::npos && Printable(name) == name;
  return plain ? name : Quoted(name);
}

// Rows in columns, under headings.
class Table {
 public:
  void Heading(std::string_view heading) { rows_.push_back({.heading = std::string(heading)}); }
  void Add(std::vector<std::string> cells) { rows_.push_back({.cells = std::move(cells)}); }

  // `right` is the column that holds numbers.
  std::string Text(std::optional<size_t> right) const {
    constexpr size_t kWidestAligned = 56;  // One long cell shall not push all rows apart.
    std::vector<size_t> widths;
    for (const Row& row : rows_) {
      widths.resize(std::max(widths.size(), row.cells.size()));
      for (size_t i = 0; i < row.cells.size(); ++i) {
        const size_t width = fmt::formatted_size("{}", row.cells[i]);
        if (width <= kWidestAligned) widths[i] = std::max(widths[i], width);
      }
    }
    std::string text;
    for (const Row& row : rows_) {
      std::string line = row.heading;
      for (size_t i = 0; i < row.cells.size(); ++i) {
        line += i == right ? fmt::format("  {:>{}}", row.cells[i], widths[i])
                           : fmt::format("  {:<{}}", row.cells[i], widths[i]);
      }
      text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text.empty() ? text : text + "\n";
  }

 private:
  struct Row {
    std::string heading;
    std::vector<std::string> cells;
  };

  std::vector<Row> rows_;
};

class Lister {
 public:
  explicit Lister(const Graph& graph) : graph_(graph), outline_(graph) {}

  std::string Text() const { return StrCat(Variables(), Ops(), Updates(), Totals()); }

 private:
  std::string NameOf(VarId id) const { return ListedName(graph_.vars[id].name); }

  std::string Variables() const {
    Table table;
    const auto section = [&](std::string_view heading, VarNode::Kind kind, bool trainable) {
      for (const VarNode& var : graph_.vars) {
        if (var.kind != kind || var.trainable != trainable) continue;
        if (!heading.empty()) table.Heading(std::exchange(heading, ""));
        table.Add({ListedName(var.name), ToString(var.type),
                   kind == VarNode::kState ? Grouped(var.type.shape.count()) : ""});
      }
    };
    section("inputs", VarNode::kInput, false);
    section("parameters", VarNode::kState, true);
    section("other state", VarNode::kState, false);
    return table.Text(2);
  }

  // Inputs go by position, as in Python, until a slot is left empty.
  std::string CallOf(const OpNode& op) const {
    std::vector<std::string> arguments;
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (op.inputs[slot].empty()) continue;
      std::vector<std::string> names;
      for (VarId id : op.inputs[slot]) {
        names.push_back(outline_.IsLiteral(id) ? Brief(*graph_.vars[id].value) : NameOf(id));
      }
      const SlotDef& def = op.def->inputs[slot];
      arguments.push_back(StrCat(arguments.size() == slot ? "" : def.name + "=",
                                 def.Is(kDuplicable) ? "[" + Join(names) + "]" : names[0]));
    }
    std::ranges::copy(BriefAttrs(op), std::back_inserter(arguments));
    return Printable(StrCat(op.def->type, "(", Join(arguments), ")"));
  }

  std::string Ops() const {
    Table table;
    std::optional<OpRole> role;
    std::string place;
    for (int index = 0; index < graph_.ops.size(); ++index) {
      const OpNode& op = graph_.ops[index];
      std::vector<VarId> outputs = AllVars(op.outputs);
      if (outputs.size() == 1 && outline_.IsLiteral(outputs[0])) continue;
      if (std::exchange(role, outline_.RoleOf(index)) != role) table.Heading(ToString(*role));
      const std::string last = std::exchange(place, op.at ? Printable(ToString(op.at)) : "");
      std::erase_if(outputs, [&](VarId id) { return graph_.vars[id].name.empty(); });
      const auto type = [&](size_t i) { return ToString(graph_.vars[outputs[i]].type); };
      table.Add({StrCat(index), outputs.empty() ? "" : NameOf(outputs[0]),
                 outputs.empty() ? "" : type(0), "= " + CallOf(op), place == last ? "" : place});
      for (size_t i = 1; i < outputs.size(); ++i) table.Add({"", NameOf(outputs[i]), type(i)});
    }
    return table.Text(0);
  }

  std::string Updates() const {
    Table table;
    const std::string* name = nullptr;
    for (const Update& update : graph_.updates) {
      if (name == nullptr || *name != update.name)
        table.Heading("replaced by " + Quoted(update.name));
      name = &update.name;
      table.Add({NameOf(update.state), "<- " + NameOf(update.value)});
    }
    return table.Text(std::nullopt);
  }

  std::string Totals() const {
    std::array<int64_t, 3> counts = {};
    for (int index = 0; index < graph_.ops.size(); ++index) ++counts[int(outline_.RoleOf(index))];
    std::vector<std::string> parts;
    for (int role = 0; role < counts.size(); ++role) {
      if (counts[role] > 0) parts.push_back(StrCat(Grouped(counts[role]), " ", OpRole(role)));
    }
    std::string text = StrCat(Counted(static_cast<int64_t>(graph_.ops.size()), "op"),
                              parts.size() > 1 ? ": " + Join(parts) : "", "\n");
    for (bool trainable : {true, false}) {
      if (const std::string total = outline_.StateTotal(trainable); !total.empty())
        text += total + "\n";
    }
    return text;
  }

  const Graph& graph_;
  const Outline outline_;
};

}  // namespace

std::string Listing(const Program& program) { return Lister(program.graph()).Text(); }

}  // namespace opgrad
