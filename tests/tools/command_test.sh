#!/usr/bin/env bash
# Uses the command as a person would. Arguments: the command, and the checkout.
set -euo pipefail
opgrad=$1
program=$2/examples/regression.pbtxt
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# prints TEXT ARGUMENT...: succeeds, prints exactly TEXT, and nothing on standard error.
prints() {
  local output
  output=$("$opgrad" "${@:2}" 2>&1) || fail "opgrad ${*:2}: $output"
  [[ $output == "$1" ]] || fail "opgrad ${*:2} printed: $output"
}

# says STATUS TEXT ARGUMENT...: exits with STATUS, and TEXT is part of what it prints.
says() {
  local output status=0
  output=$("$opgrad" "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] || fail "opgrad ${*:3} gave $status: $output"
}

"$opgrad" grad "$program" --loss=loss --no_grad=x,y >backward.pbtxt
! grep -qE '"(x|y)@GRAD' backward.pbtxt || fail "--no_grad was ignored"
for backend in cpu reference; do
  prints $'loss: float32 [] = 0.25\nw@GRAD: float32 [2] = [-2, -3]\nb@GRAD: float32 [] = -1' \
    run backward.pbtxt 'x=[[1, 2], [3, 4]]' 'y=[1, 0]' --fetch=loss,w@GRAD,b@GRAD --backend=$backend
  prints $'loss: float32 [] = 4\nw@GRAD: float32 [2] = [8, 4]\nb@GRAD: float32 [] = 4' \
    run backward.pbtxt 'x=[[2, 1]]' 'y=[0]' --fetch=loss,w@GRAD,b@GRAD --backend=$backend
done

# A gradient is a variable like any other, so it can be differentiated again.
"$opgrad" grad backward.pbtxt --loss=b@GRAD --wrt=b >second.pbtxt
prints 'b@GRAD@2: float32 [] = 2' run second.pbtxt 'x=[[2, 1]]' 'y=[0]' --fetch=b@GRAD@2

# Results go to files, and files are feeds.
prints 'prediction: float32 [1] in out/prediction.npy' \
  run "$program" 'x=[[2, 1]]' --fetch=prediction --out=out
prints 'loss: float32 [] = 0' run "$program" 'x=[[2, 1]]' y=out/prediction.npy

prints 'loss: float32 [] = 4' run "$program" -- 'x=[[2, 1]]' 'y=[0]'
tr '\n' '\r' <"$program" >returns.pbtxt
prints 'loss: float32 [] = 4' run returns.pbtxt 'x=[[2, 1]]' 'y=[0]'

says 0 'steps in an arena' run "$program" 'x=[[2, 1]]' 'y=[0]' --v=1
says 0 'gemm + add' profile "$program" 'x=[[2, 1]]' 'y=[0]' --fetch=loss --seconds=0 --trace=trace.json
grep -q '"name": "gemm + add' trace.json || fail "the trace lacks the product"
says 0 '3 parameters in 2 tensors' show "$program"
says 0 $'\nbackward\n' show backward.pbtxt
says 0 'class=backward' show backward.pbtxt --dot
says 0 $'feeds    x [32, 2], y [32]\nfetches  loss, b@GRAD, w@GRAD\n' show backward.pbtxt --plan --sizes=32
says 0 $'feeds    y [2], x [2, 2]\nfetches  loss\n' show backward.pbtxt --plan --inference 'y=[1, 0]' --sizes=x=2x2
says 0 'add + subtract' show "$program" --plan --sizes=1000000
says 1 '"3x" is not a size' show "$program" --plan --sizes=x=3x
says 1 '--sizes is only for --plan' show "$program" --sizes=3
says 0 'fill_constant_batch_size_like' ops
says 0 'input_dim_idx (int from 0, default 0)' ops fill_constant_batch_size_like
says 0 'shape_only: true' ops zeros_like --proto
says 0 $'Example:\n  opgrad grad' grad --help
! "$opgrad" grad --help | grep -qE -- '--(fetch|flagfile|logtostderr)' || fail "foreign flags in --help"

printf 'vars {\n  name "x"\n}\n' >broken.pbtxt
says 1 'broken.pbtxt:2:8:' run broken.pbtxt
says 1 'Did you mean "grad"?' gard
says 1 'Did you mean "matmul"?' ops matmull
says 1 'there is no flag --fetch' grad "$program" --fetch=loss
says 1 '--fetch is given twice' run "$program" -fetch=w -fetch=b
says 1 '--loss=NAME' grad "$program"
says 1 'not a scalar' grad "$program" --loss=error
says 1 'Did you mean "loss"?' grad "$program" --loss=los
says 1 '"y" (float32 [-1]) is needed' run "$program" 'x=[[2, 1]]'
says 1 'but was fed float32 [2]' run "$program" 'x=[2, 1]' 'y=[0]'
says 1 'lists of equal length' run "$program" 'x=[[2, 1], [3]]'
echo 'vars { name: "n" dtype: int64 }' >count.pbtxt
says 0 '= 9223372036854775807' run count.pbtxt n=9223372036854775807 --fetch=n
says 1 'int64 cannot hold' run count.pbtxt n=9223372036854775808 --fetch=n
says 0 'loss: float32 [] = inf' run "$program" 'x=[[1e30, 1]]' 'y=[0]'
says 1 'op 3 (square, made at regression.pbtxt:29) gives inf at [0].' \
  run "$program" 'x=[[1e30, 1]]' 'y=[0]' --check_finite
says 1 'quote a list that has spaces' run "$program" 'x=[[2,' '1]]'
says 1 'there is no flag --lr. See --help.' train "$program" --lr=1
says 0 'Usage: opgrad train' help train
printf '\010\012' >model.onnx
says 1 'an ONNX model is not a program' run model.onnx
says 1 'missing.npy' run "$program" x=missing.npy
