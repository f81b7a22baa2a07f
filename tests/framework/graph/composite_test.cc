#include "opgrad/framework/graph/composite.h"

#include "opgrad/framework/io/program_file.h"
#include "opgrad/framework/io/text_format.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

// An op in text form that reads X and maybe Y, and writes Out.
std::string Op(std::string_view type, std::string_view x, std::string_view y, std::string_view out,
               std::string_view more = "") {
  const auto slot = [](const char* side, const char* name, std::string_view argument) {
    if (argument.empty()) return std::string();
    return StrCat(side, " { parameter: ", Quoted(name), " arguments: ", Quoted(argument), " } ");
  };
  return StrCat("{ type: ", Quoted(type), " ", slot("inputs", "X", x), slot("inputs", "Y", y),
                slot("outputs", "Out", out), more, " }\n");
}

std::string Definition(std::string_view type, const std::vector<std::string>& body,
                       std::string_view more = "") {
  return StrCat("operators { type: ", Quoted(type), R"( inputs { name: "X" })",
                R"( outputs { name: "Out" } )", more, " body ", Join(body, " body "), "}\n");
}

std::string Times(std::string_view type, std::string_view factor) {
  return Definition(type, {Op("multiply", "X", factor, "Out")});
}

// y = f(x)
Program Using(const std::string& definitions, std::string_view attrs = "",
              std::string_view dtype = "float64") {
  return ParseProgram(StrCat(definitions, R"(vars { name: "x" shape: [-1] dtype: )", dtype,
                             " }\nops ", Op("f", "x", "", "y", attrs)));
}

Tensor At(const Program& program, const Literal& x, const char* fetch = "y") {
  return Executor(program).Run({{"x", Tensor::Of(x, program.var("x").dtype())}}, {fetch})[0];
}

std::vector<const OpDef*> RegisterText(const std::string& text) {
  ProgramDesc desc;
  const DescLocator locate = ParseText(text, "ops.pbtxt", desc);
  return RegisterComposites(desc, locate);
}

TEST(Composite, NumbersTakeTheDTypeOfTheInput) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kUint8}) {
    const Tensor y = At(Using(Times("f", "3"), "", ToString(dtype)), {1, 2});
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_THAT(y, Holds({3, 6}));
  }
  EXPECT_THAT(At(Using(Times("f", "0.1")), {1}), Holds({0.1}, 0));
  EXPECT_ERROR(Using(Times("f", "0.5"), "", "int32"), "0.5");
}

TEST(Composite, ComputesWithSizesThatAreKnownOnlyAtRunTime) {
  const Program program = Using(Definition(
      "f",
      {Op("size_of", "X", "", "n"), Op("sqrt", "n", "", "root"),
       Op("floor_divide", "n", "2", "half"), Op("divide", "X", "root", "scaled"),
       Op("reshape", "scaled", "", "Out", R"(attrs { name: "shape" arguments: ["half", "2"] })")}));
  EXPECT_THAT(At(program, {2, 4, 6, 8}), Holds({{1, 2}, {3, 4}}));
  EXPECT_THAT(At(program, {0, 2}), Holds({{0.0, std::sqrt(2.0)}}, 1e-15));
}

TEST(Composite, AttributesAreNumbersOrArePassedOn) {
  const std::string f = Definition(
      "f",
      {Op("pow", "X", "power", "raised"),
       Op("sum", "raised", "", "Out", R"(attrs { name: "keepdims" arguments: "keep" })")},
      R"(attrs { name: "power" default_value { f: 2 } min: 1 } attrs { name: "keep" type: "bool" })");
  EXPECT_THAT(At(Using(f), {1, 2}), Holds(5));
  EXPECT_THAT(
      At(Using(f, R"(attrs { name: "power" i: 3 } attrs { name: "keep" b: true })"), {1, 2}),
      Holds({9}));
  EXPECT_ERROR(Using(f, R"(attrs { name: "power" f: 0 })"), "at least 1");
}

TEST(Composite, IsDifferentiatedToAnyOrderAndSavedWithItsGradients) {
  const Program program =
      Using(Definition("cube", {Op("pow", "X", "3", "Out")}) +
            Definition("f", {Op("cube", "X", "", "c"), Op("sum", "c", "", "Out")}));
  const Var x = program.var("x");
  Grad(Apply("sum", {Grad(program.var("y"), {x})[0]}), {x})[0].Named("second");
  const Program loaded = ParseProgram(ToString(program));
  EXPECT_THAT(At(loaded, {1, 2}, "second"), Holds({6, 12}));
  EXPECT_EQ(ToString(loaded), ToString(program));
}

TEST(Composite, EachFileKeepsItsOwnDefinitionAndRegistersNothing) {
  const auto with_inner = [](const char* factor) {
    return Using(Times("inner", factor) + Definition("f", {Op("inner", "X", "", "Out")}));
  };
  const Program twice = with_inner("2"), thrice = with_inner("3"), again = with_inner("2");
  EXPECT_THAT(At(twice, {1}), Holds({2}));
  EXPECT_THAT(At(thrice, {1}), Holds({3}));
  EXPECT_THAT(At(again, {1}), Holds({2}));
  EXPECT_EQ(FindOp("f"), nullptr);
}

TEST(Composite, HidesARegisteredOperatorAndIsRenamedIfSavedBesideIt) {
  const Program program =
      Using(Times("negative", "5") + Definition("f", {Op("negative", "X", "", "Out")}));
  (-program.var("y")).Named("z");
  EXPECT_THAT(ToString(program), ::testing::HasSubstr("negative_2"));
  EXPECT_THAT(At(ParseProgram(ToString(program)), {1}, "z"), Holds({-5}));
}

TEST(Composite, RegistersAllOrNoneAndTheSameDefinitionOnce) {
  const std::vector<const OpDef*> first = RegisterText(Times("tenfold", "10"));
  EXPECT_EQ(RegisterText(Times("tenfold", "10")), first);
  EXPECT_ERROR(RegisterText(Times("bystander", "1") + Times("tenfold", "11")),
               "a different operator of this type is registered at ops.pbtxt:1");
  EXPECT_EQ(FindOp("bystander"), nullptr);

  const Program program;
  Apply("tenfold", {program.Input("x", {1})}).Named("y");
  EXPECT_EQ(ToDesc(program).operators_size(), 1);
  EXPECT_THAT(At(program, {2}), Holds({20}));
}

TEST(Composite, AMistakeInADefinitionIsFoundBeforeItIsUsed) {
  const std::string copy = Op("identity", "X", "", "Out");
  const std::pair<std::string, const char*> cases[] = {
      {Times("g", "x"), R"((defined at program:1): op 0 of its body (multiply): it reads "x")"},
      {Times("g", "X[one]"), "not an integer"},
      {Times("g", "1") + Times("g", "1"), "defined twice"},
      {Definition("g", {Op("g", "X", "", "Out")}), R"(no operator "g")"},
      {Definition("g", {Op("add", "X", "", "Out")}), "Y is missing"},
      {Definition("g", {Op("identity", "X", "", "out")}), "does not write the output Out"},
      {Definition("g", {Op("identity", "X", "", "1")}), "cannot be a name"},
      {Definition("g", {copy, copy}), "already names"},
      {Definition("g", {Op("sum", "X", "", "Out", R"(attrs { name: "axs" arguments: "0" })")}),
       R"(Did you mean "axis")"},
      {Definition("g", {copy}, R"(attrs { name: "a" type: "flot" })"), R"(Did you mean "float")"},
      {R"(operators { type: "g" })", "no body"},
      {R"(vars { name: "x" } ops )" +
           Op("sum", "x", "", "y", R"(attrs { name: "axis" arguments: "0" })"),
       "only in an operator's body"},
  };
  for (const auto& [text, message] : cases) EXPECT_ERROR(ParseProgram(text), message) << text;
}

}  // namespace
}  // namespace opgrad
