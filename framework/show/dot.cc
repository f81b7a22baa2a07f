#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "opgrad/framework/core/printable.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/show/diagram.h"
#include "opgrad/framework/show/show.h"

namespace opgrad {
namespace {

struct Colours {
  const char* fill;
  const char* line;
};

// By role. They differ in lightness too, for those who cannot tell the hues apart.
constexpr Colours kColours[] = {
    {"#e3edfb", "#2f62ad"}, {"#fdeadb", "#c2570f"}, {"#e2f4e4", "#2b7d3b"}};
constexpr Colours kInputColours = {"#f3f4f6", "#59636e"};
constexpr const char* kInk = "#1f2328";
constexpr const char* kFaint = "#59636e";
constexpr const char* kParameterInk = "#7a3eb1";

const Colours& ColoursOf(OpRole role) { return kColours[static_cast<int>(role)]; }

// The middle of a long text gives way, since names differ most at their ends.
std::string Shortened(const std::string& text) {
  constexpr size_t kKept = 36;
  if (text.size() <= 2 * kKept + 8) return text;
  const auto boundary = [&](size_t at) {
    while ((text[at] & 0xC0) == 0x80) --at;
    return at;
  };
  return text.substr(0, boundary(kKept)) + "…" + text.substr(boundary(text.size() - kKept));
}

// For an HTML-like label, in which Graphviz would still expand \N and the like.
std::string Escaped(std::string_view text) {
  std::string escaped;
  for (char c : Shortened(Printable(text))) {
    switch (c) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      case '\\':
        escaped += "\\\\";
        break;
      case ']':  // Graphviz rejects a text that is only this.
        escaped += escaped.empty() ? "&#93;" : "]";
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

std::string Bold(std::string_view text) { return "<b>" + Escaped(text) + "</b>"; }

std::string Small(std::string_view text, const char* colour) {
  return fmt::format(R"(<font point-size="10" color="{}">{}</font>)", colour, Escaped(text));
}

using Lines = std::vector<std::string>;

// Appends `lines`, of which the last stand for many if there are more than `most`.
void AppendSome(Lines& label, const Lines& lines, size_t most) {
  const size_t shown = lines.size() > most ? most - 1 : lines.size();
  label.insert(label.end(), lines.begin(), lines.begin() + shown);
  if (shown < lines.size())
    label.push_back(Small(StrCat("and ", lines.size() - shown, " more"), kFaint));
}

class DotWriter {
 public:
  explicit DotWriter(const Graph& graph)
      : graph_(graph), outline_(graph), diagram_(graph, outline_) {}

  std::string Text() {
    text_ = StrCat(
        "digraph program {\n",
        "  graph [fontname=Arial, fontsize=11, pad=0.2, nodesep=0.4, ranksep=0.3, "
        "labelloc=t]\n",
        "  node [fontname=Arial, fontsize=12, fontcolor=\"", kInk,
        "\", shape=box, style=\"rounded,filled\", margin=\"0.12,0.04\", width=1.5, height=0.3]\n",
        "  edge [arrowsize=0.7]\n");
    WriteLegend();
    for (int box = 0; box < diagram_.boxes.size(); ++box) WriteBox(box);
    WriteSharedUpdates();
    WriteRows();
    for (const auto& [ends, link] : diagram_.links) WriteLink(ends.first, ends.second, link);
    return text_ + "}\n";
  }

 private:
  // "logits [-1, 10]". A name that the user never chose would say nothing.
  std::string Described(VarId id) const {
    const auto& [name, type] = std::tie(graph_.vars[id].name, graph_.vars[id].type);
    const bool scalar = type.shape.rank() == 0;
    std::vector<std::string> parts;
    if (outline_.IsNamed(id)) parts.push_back(name);
    if (type.dtype != DType::kFloat32) parts.push_back(ToString(type.dtype));
    if (!scalar || parts.empty()) parts.push_back(scalar ? "scalar" : ToString(type.shape));
    return Join(parts, " ");
  }

  // A line for each parameter that the ops replace. Other state gets one only if there is none.
  Lines StatesSet(const std::vector<VarId>& values) const {
    Lines parameters, others;
    for (VarId value : values) {
      for (VarId id : outline_.Replaces(value)) {
        const VarNode& state = graph_.vars[id];
        (state.trainable ? parameters : others)
            .push_back(Small("sets " + state.name, ColoursOf(OpRole::kUpdate).line));
      }
    }
    return parameters.empty() ? others : parameters;
  }

  // State and constants stand inside the ops that read them, which saves a box and an arrow each.
  Lines ForwardLabel(const OpNode& op) const {
    Lines label = {Bold(op.def->type)}, details, results;
    for (const std::string& attr : BriefAttrs(op)) details.push_back(Small(attr, kFaint));
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const SlotDef& def = op.def->inputs[slot];
      std::vector<std::string> folded;
      for (VarId id : op.inputs[slot]) {
        const VarNode& var = graph_.vars[id];
        if (var.kind == VarNode::kState)
          details.push_back(Small(Described(id), var.trainable ? kParameterInk : kFaint));
        if (diagram_.folded[id]) folded.push_back(var.value ? Brief(*var.value) : "?");
      }
      if (folded.empty() || def.name == builtin::kKeySlot) continue;
      details.push_back(
          Small(StrCat(def.name, "=", def.Is(kDuplicable) ? "[" + Join(folded) + "]" : folded[0]),
                kFaint));
    }
    const std::vector<VarId> outputs = AllVars(op.outputs);
    for (VarId id : outputs) {
      const int reader = outline_.FirstReader(id);
      const bool goes_on = reader >= 0 && outline_.RoleOf(reader) == OpRole::kForward;
      if (goes_on || outline_.IsNamed(id) || id == outputs[0])
        results.push_back(Small("→ " + Described(id), kInk));
    }
    AppendSome(label, details, 8);
    AppendSome(label, results, 4);
    AppendSome(label, StatesSet(outputs), 4);
    return label;
  }

  // "gemm ×2, reshape", and then what the ops give that the user would know by name.
  Lines GroupLabel(const std::vector<int>& ops) const {
    constexpr size_t kLineLength = 28;
    std::vector<std::pair<std::string_view, int>> counts;
    std::vector<VarId> outputs;
    for (int index : ops) {
      const OpNode& op = graph_.ops[index];
      auto found =
          std::ranges::find_if(counts, [&](auto& count) { return count.first == op.def->type; });
      if (found == counts.end()) found = counts.emplace(found, op.def->type, 0);
      ++found->second;
      std::ranges::copy(AllVars(op.outputs), std::back_inserter(outputs));
    }
    Lines types, label, results;
    for (const auto& [type, count] : counts) {
      const std::string item = StrCat(type, count > 1 ? StrCat(" ×", count) : "");
      if (!types.empty()) types.back() += ",";
      if (types.empty() || types.back().size() + item.size() >= kLineLength) {
        types.push_back(item);
      } else {
        types.back() += " " + item;
      }
    }
    std::ranges::transform(types, types.begin(), Bold);
    for (VarId id : outputs) {
      if (outline_.IsNamed(id)) results.push_back(Small("→ " + Described(id), kInk));
    }
    AppendSome(label, types, 6);
    AppendSome(label, results, 4);
    AppendSome(label, StatesSet(outputs), 4);
    return label;
  }

  // Graphviz keeps the arrows within a group straight, which makes a column of each role.
  void WriteNode(const std::string& id, std::string_view kind, const Colours& colours,
                 const Lines& label) {
    text_ += fmt::format(
        "  {} [class={}, group={}, fillcolor=\"{}\", color=\"{}\", label=<<table border=\"0\" "
        "cellspacing=\"0\" cellpadding=\"1\">\n"
        "    <tr><td>{}</td></tr></table>>]\n",
        id, kind, kind, colours.fill, colours.line, Join(label, "</td></tr>\n    <tr><td>"));
  }

  void WriteBox(int index) {
    const Diagram::Box& box = diagram_.boxes[index];
    const std::string id = StrCat("n", index);
    if (box.input >= 0) {
      const VarNode& input = graph_.vars[box.input];
      return WriteNode(id, "input", kInputColours,
                       {Bold(input.name), Small(ToString(input.type), kInk)});
    }
    WriteNode(
        id, ToString(box.role), ColoursOf(box.role),
        box.role == OpRole::kForward ? ForwardLabel(graph_.ops[box.ops[0]]) : GroupLabel(box.ops));
  }

  // With the updates that only copy. An unseen arrow holds it above the other updates.
  void WriteSharedUpdates() {
    Lines label = GroupLabel(diagram_.shared_updates), copies;
    for (const Update& update : graph_.updates) {
      const VarNode &state = graph_.vars[update.state], &value = graph_.vars[update.value];
      if (value.producer >= 0) continue;
      copies.push_back(
          Small(StrCat("sets ", state.name, " to ", value.name), ColoursOf(OpRole::kUpdate).line));
    }
    AppendSome(label, copies, 8);
    if (label.empty()) return;
    label.insert(label.begin(), Small("once for each step", kFaint));
    WriteNode("shared", "update", ColoursOf(OpRole::kUpdate), label);
    const auto first = std::ranges::find(diagram_.boxes, OpRole::kUpdate, &Diagram::Box::role);
    if (first == diagram_.boxes.end()) return;
    text_ += StrCat("  shared -> n", first - diagram_.boxes.begin(), " [style=invis]\n");
  }

  void WriteLegend() {
    std::set<OpRole> roles;
    for (int index = 0; index < graph_.ops.size(); ++index) roles.insert(outline_.RoleOf(index));
    std::string cells;
    for (OpRole role : roles) {
      if (roles.size() == 1) break;
      cells += fmt::format(R"(<td bgcolor="{}" color="{}" border="1">{}</td>)",
                           ColoursOf(role).fill, ColoursOf(role).line, ToString(role));
    }
    if (const std::string total = outline_.StateTotal(/*trainable=*/true); !total.empty()) {
      cells += StrCat("<td>", Small(total, kParameterInk), "</td>");
    }
    if (cells.empty()) return;
    text_ += StrCat(R"(  label=<<table border="0" cellspacing="6" cellpadding="3"><tr>)", cells,
                    "</tr></table>>\n");
  }

  void WriteRows() {
    std::map<int, std::vector<std::string>> rows;
    for (int box = 0; box < diagram_.boxes.size(); ++box) {
      rows[diagram_.boxes[box].row].push_back(StrCat("n", box));
    }
    for (const auto& [first, row] : rows) {
      if (row.size() > 1) text_ += StrCat("  { rank=same; ", Join(row, "; "), " }\n");
    }
  }

  // Graphviz puts a head below its tail. Gradients flow upwards, so theirs are written backwards.
  void WriteLink(int from, int to, Diagram::Link link) {
    const Diagram::Box &source = diagram_.boxes[from], &target = diagram_.boxes[to];
    const bool backwards = std::pair(source.row, from) > std::pair(target.row, to);
    std::string style = backwards ? ", dir=back" : "";
    if (link == Diagram::kGradient) style += ", style=dotted, arrowhead=none";
    if (link == Diagram::kShape) style += ", style=dashed";
    if (target.role == OpRole::kUpdate) style += ", weight=20";  // Keeps it near its gradient.
    text_ += fmt::format("  n{} -> n{} [color=\"{}\"{}]\n", backwards ? to : from,
                         backwards ? from : to, ColoursOf(target.role).line, style);
  }

  const Graph& graph_;
  const Outline outline_;
  const Diagram diagram_;
  std::string text_;
};

}  // namespace

std::string ToDot(const Program& program) { return DotWriter(program.graph()).Text(); }

}  // namespace opgrad
