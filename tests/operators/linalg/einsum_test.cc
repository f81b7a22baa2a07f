#include <map>
#include <random>

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// A sum of products, and its gradients for the output gradient `dy`, by visiting every combination
// of the labels' values. Small integers keep it exact.
struct Problem {
  struct Term {
    std::string labels;
    Shape shape;
    std::vector<double> values, result;

    int64_t Offset(const std::map<char, int64_t>& at) const {
      int64_t offset = 0;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : at.at(labels[axis]));
      }
      return offset;
    }
  };

  explicit Problem(std::mt19937& bits) : terms(2 + bits() % 3) {
    for (size_t i = 1; i < terms.size(); ++i) DrawInput(bits, terms[i]);
    for (const auto& [label, size] : sizes) {
      if (bits() % 2 == 0) terms[0].labels += label;
    }
    std::ranges::shuffle(terms[0].labels, bits);
    for (char label : terms[0].labels) terms[0].shape.push_back(sizes[label]);
    for (Term& term : terms) {
      term.result.resize(term.shape.count());
      while (term.values.size() < term.result.size()) term.values.push_back(bits() % 7 - 3.0);
    }
    std::map<char, int64_t> at;
    Visit(at, sizes.begin());
  }

  void DrawInput(std::mt19937& bits, Term& term) {
    const char stretched = static_cast<char>('a' + bits() % 12);
    for (size_t rank = bits() % 5; rank > 0; --rank) {
      const char label = static_cast<char>('a' + bits() % 5);
      int64_t& size = sizes.try_emplace(label, 1).first->second;
      const size_t earlier = term.labels.find(label);
      if (size == 1 && label != stretched && earlier == std::string::npos) {
        size = bits() % 30 == 0 ? 0 : static_cast<int64_t>(2 + bits() % 3);
      }
      term.shape.push_back(label == stretched ? 1 : size);
      term.labels += label;
    }
  }

  // Each term's result is the sum of the products of all the others.
  void Visit(std::map<char, int64_t>& at, std::map<char, int64_t>::const_iterator next) {
    if (next != sizes.end()) {
      for (int64_t& i = at[next->first] = 0; i < next->second; ++i) Visit(at, std::next(next));
      return;
    }
    for (Term& term : terms) {
      double product = 1;
      for (const Term& other : terms)
        product *= &other == &term ? 1 : other.values[other.Offset(at)];
      term.result[term.Offset(at)] += product;
    }
  }

  std::vector<Term> terms;  // The output's, whose values are dy, and then the inputs'.
  std::map<char, int64_t> sizes;
};

class EinsumTest : public BackendTest {
 protected:
  Vars Ones(const std::vector<Shape>& shapes) {
    Vars xs;
    for (const Shape& shape : shapes) {
      xs.push_back(Input(StrCat("x", feeds_.size()), Tensor::Full(shape, 1)));
    }
    return xs;
  }

  std::string PlanOf(const Vars& fetches) {
    Executor executor = MakeExecutor();
    executor.Run(feeds_, fetches);
    return executor.DescribeLastPlan();
  }
};
ON_BOTH_BACKENDS(EinsumTest);

TEST_P(EinsumTest, MatchesItsDefinitionOnRandomSubscripts) {
  std::mt19937 bits(7);
  for (int trial = 0; trial < 500; ++trial) {
    const Problem problem(bits);
    const Program program;
    Vars vars;
    std::vector<Feed> feeds;
    std::vector<std::string> inputs;
    for (const Problem::Term& term : problem.terms) {
      const Shape declared =
          trial % 2 == 0 ? term.shape : Shape(std::vector<int64_t>(term.shape.rank(), kUnknown));
      vars.push_back(program.Input(StrCat("x", vars.size()), declared, DType::kFloat64));
      feeds.push_back({vars.back(), Tensor::FromVector(term.values, term.shape)});
      if (vars.size() > 1) inputs.push_back(term.labels);
    }
    const std::string subscripts = StrCat(Join(inputs), " -> ", problem.terms[0].labels);
    const Vars xs(vars.begin() + 1, vars.end());
    const Var y = Einsum(subscripts, xs);
    Vars fetches = Grad(y, xs, {.grad_outputs = {vars[0]}});
    fetches.insert(fetches.begin(), y);
    const auto results = Executor(program, {}, {.backend = GetParam()}).Run(feeds, fetches);
    for (size_t i = 0; i < results.size(); ++i) {
      const Problem::Term& term = problem.terms[i];
      ASSERT_THAT(results[i], Holds(Tensor::FromVector(term.result, term.shape), 0))
          << subscripts << ", result " << i;
    }
  }
}

TEST_P(EinsumTest, ImplicitOutputIsTheEllipsisAndThenSingleLabelsInOrder) {
  EXPECT_EQ(Einsum("ba", Ones({{2, 3}})).shape(), (Shape{3, 2}));
  EXPECT_EQ(Einsum("aZ,c", Ones({{2, 3}, {4}})).shape(), (Shape{3, 2, 4}));
  EXPECT_EQ(Einsum("i...j,...j", Ones({{2, 5, 1, 3}, {4, 3}})).shape(), (Shape{5, 4, 2}));
  EXPECT_THAT(Eval(Einsum("ii", {Input("x", {{1, 2}, {3, 4}})})), Holds(5));
}

TEST_P(EinsumTest, KeepsIntegerDTypes) {
  const Var x = Input("x", {{1, 2}, {3, 4}}, DType::kInt32);
  EXPECT_TRUE(Identical(Eval(Einsum("ij,jk->i", {x, x})), Tensor::Of({17, 37}, DType::kInt32)));
}

TEST_P(EinsumTest, CommonProductsAndTheirGradientsNeedNoTranspose) {
  const std::vector<std::pair<std::string, std::vector<Shape>>> products = {
      {"ij,kj->ki", {{20, 30}, {40, 30}}},
      {"btd,dhk->bthk", {{2, 20, 30}, {30, 4, 10}}},
      {"bthk,hkd->btd", {{2, 20, 4, 10}, {4, 10, 30}}},
      {"bhqd,bhkd->bhqk", {{2, 3, 20, 16}, {2, 3, 24, 16}}},
      {"...qk,...kd->...qd", {{2, 3, 20, 24}, {2, 3, 24, 16}}},
  };
  for (const auto& [subscripts, shapes] : products) {
    const Vars xs = Ones(shapes);
    const Var y = Einsum(subscripts, xs);
    EXPECT_THAT(PlanOf(Grad(Sum(y * y), xs)), Not(HasSubstr("transpose"))) << subscripts;
  }
  EXPECT_THAT(PlanOf({Einsum("bchw,oc->bohw", Ones({{4, 8, 10, 10}, {6, 8}}))}),
              Not(HasSubstr("transpose")));
}

TEST_P(EinsumTest, MultipliesInAnOrderThatAvoidsHugeIntermediates) {
  constexpr int64_t kLong = 1 << 18;  // From the left, the first product would take 256 GiB.
  const Vars xs = Ones({{kLong, 2}, {2, kLong}, {kLong}});
  EXPECT_TRUE(Identical(Eval(Einsum("ij,jk,k->i", xs)), Tensor::Full({kLong}, 2 * kLong)));
}

TEST_P(EinsumTest, RefusesMalformedSubscripts) {
  const Vars x = Ones({{2, 3}});
  for (const char* subscripts : {"i1", "i.j", "...i...", "ij-", "ij->i->j", "ij->i,j"}) {
    EXPECT_ERROR(Einsum(subscripts, x), "only letters") << subscripts;
  }
  EXPECT_ERROR(Einsum("ij,j", x), "terms for 2 inputs");
  EXPECT_ERROR(Einsum("ijk...", x), "names 3 axes");
  EXPECT_ERROR(Einsum("ij->ii", x), "must come once");
  EXPECT_ERROR(Einsum("...j->j", x), "the output needs one too");
}

using ProductTest = BackendTest;
ON_BOTH_BACKENDS(ProductTest);

TEST_P(ProductTest, AddMmDoesNotReadAnInputThatItScalesByZero) {
  const Var input = Input("input", {{NAN}});
  const Var y = AddMm(input, Input("x", {{1, 2}}), Input("y", {{3}, {4}}), 0, 2);
  EXPECT_THAT(Eval(y), Holds({{22}}));
  EXPECT_THAT(Eval(Grad(y, {input})[0]), Holds({{0}}));
}

TEST_P(ProductTest, SizesDeclaredUnknownDoNotBroadcastEither) {
  const auto loose = [&](const std::string& name, const Shape& shape) {
    return Input(name, Tensor::Full(shape, 1), DType::kFloat32,
                 std::vector<int64_t>(shape.rank(), kUnknown));
  };
  EXPECT_ERROR(Eval(Bmm(loose("a", {1, 2, 2}), loose("b", {3, 2, 2}))), "batch sizes");
  EXPECT_ERROR(Eval(AddMm(loose("c", {3, 2}), loose("d", {1, 2}), loose("e", {2, 2}))),
               "does not broadcast");
}

}  // namespace
}  // namespace opgrad
