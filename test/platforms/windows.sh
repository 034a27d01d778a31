# Builds with MinGW, and runs the tests and the command under Wine.
require_packages g++-mingw-w64-x86-64-posix wine wine64
use_python_tools test
export WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=" WINEPREFIX=$cache_dir/wine LC_ALL=C.UTF-8
build_preset release xnngraph_command
build_preset windows xnngraph_command xnngraph_tasks xnngraph_merged_archive {runtime,tasks,golden}_test
ctest --test-dir build/windows --output-on-failure --no-tests=error -R 'runtime|tasks|golden'

# Every path is outside ASCII, and longer than the 260 characters of old.
folder=$scratch/modèles-模型/$(printf '%0120d/%0120d' 1 2)
mkdir -p "$folder"
cp examples/digits/digits.pt2 "$folder/chiffrés.pt2"
cp examples/digits/samples.npz "$folder/样本.npz"
cp test/fixtures/cases/onnx_classical_models/model.onnx "$folder/é.onnx"
decoder=test/tasks/generation/fixtures/float.xnng

# exercise OUTPUT_NAME COMMAND...
exercise() {
  local out=$folder/$1
  shift
  "$@" lower "$folder/chiffrés.pt2" -o "$out.xnng" > /dev/null
  "$@" lower "$folder/chiffrés.pt2" -o "$out.xnng" --quantize dynamic-int8 > /dev/null
  "$@" verify "$folder/é.onnx" > /dev/null
  for _ in cold warm; do "$@" run "$out.xnng" "$folder/样本.npz" -o "$scratch/résultats" --cache "$out-é" --top 1; done | grep -v résultats
  "$@" generate $decoder "Grüße, 世界" --temperature 0 --max-tokens 12
  echo '"Grüße\r\n"' | "$@" tokenize $decoder
  cksum < "$out.xnng"
}
exercise linux build/release/bin/xnngraph > "$scratch/linux.txt"
exercise windows wine build/windows/bin/xnngraph.exe > "$scratch/windows.txt"
diff "$scratch"/{linux,windows}.txt
compgen -G "$folder/windows-é/*.packed" > /dev/null

# A program that uses the DLL.
write_raw_calls "$scratch/calls" "${decoder_calls[@]}"
cp build/windows/bin/libxnngraph.dll "$scratch"
x86_64-w64-mingw32-gcc-posix test/package/replay.c -I runtime/include "$scratch/libxnngraph.dll" -o "$scratch/replay.exe"
wine "$scratch/replay.exe" "$scratch/calls"
