# Builds the wheel from a git URL with Python 3.12, and tests that same wheel on 3.13.
for version in 3.12 3.13; do
  if "python$version" -m venv "$scratch/$version" 2> /dev/null; then continue; fi
  command -v micromamba > /dev/null || { echo "This needs python$version on the PATH, or micromamba." >&2; exit 1; }
  micromamba create --yes --quiet --prefix "$scratch/$version" --channel conda-forge python=$version pip
done
"$scratch/3.12/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" "git+file://$PWD"
wheel=$(ls "$scratch"/xnngraph-*-cp312-abi3-*.whl)
grep -q "dist-info/licenses/THIRD_PARTY_NOTICES" < <(python3 -m zipfile --list "$wheel")
"$scratch/3.13/bin/python" -m pip install --quiet "$wheel" --requirement scripts/test-requirements.txt
PATH="$scratch/3.13/bin:$PATH" "$scratch/3.13/bin/python" -m pytest --quiet -p no:cacheprovider test/bindings/python
