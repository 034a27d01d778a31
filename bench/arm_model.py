"""Models our hot loops beside XNNPACK's on three Arm cores: arm_model.py LIBRARY LLVM_MCA

LIBRARY is an unstripped libxnngraph.so for 64-bit Arm. The figures are cycles for 100 multiply-adds, with all data in
the first-level cache. They are llvm-mca's estimates, not measurements.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

CORES = ("cortex-a55", "neoverse-n1", "cortex-x2")
# Multiply-adds of an instruction on 128 bits. Those that widen take half a vector.
PRODUCTS = {"fmla": 4, "sdot": 16, "udot": 16, "smlal": 8, "smlal2": 8, "smull": 8, "smull2": 8, "mla": 8, "mul": 8}
LOOPS = {
    "float32 product, ours": r"N_NEON_WITHOUT_AES.*multiply_tiles<float, 6\w*, 2",
    "float32 product, XNNPACK's": r"xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_ld128",
    "4-bit decode, ours": r"N_NEON_BF16.*multiply_row<",
    "4-bit decode, XNNPACK's": r"xnn_qd8_f32_qb4w_gemm_minmax_ukernel_1x16c4__neondot>",
}
Listing = list[tuple[int, str]]


def functions(library: str) -> Iterator[tuple[str, Listing]]:
    command = ["aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", library]
    for text in subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\n\n"):
        lines = re.findall(r"^ *([0-9a-f]+):\t(.*?)(?:\s*//.*)?$", text, re.MULTILINE)
        yield text.partition("\n")[0], [(int(address, 16), instruction) for address, instruction in lines]


def count_products(loop: list[str]) -> int:
    return sum(PRODUCTS.get(line.split()[0], 0) for line in loop if "\tv" in line)


def hot_loop(listing: Listing) -> list[str]:
    """Of the spans that end in a branch to their start, the one that is densest in products."""
    spans = [
        [line for at, line in listing if int(target[1], 16) <= at <= address and " <" not in line]
        for address, instruction in listing
        if (target := re.search(r"([0-9a-f]+) <", instruction)) and listing[0][0] <= int(target[1], 16) < address
    ]
    return max(spans, key=lambda span: count_products(span) / (len(span) + 8))


def cycles(mca: str, core: str, loop: list[str]) -> float:
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", "-iterations=100"]
    report = subprocess.run(command, input="\n".join(loop), check=True, capture_output=True, text=True).stdout
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / count_products(loop)


def main(library: str, mca: str) -> None:
    listings = dict(functions(library))
    print("| Loop | " + " | ".join(CORES) + " |\n" + "|---" * (1 + len(CORES)) + "|")
    for name, pattern in LOOPS.items():
        loop = hot_loop(next(listing for title, listing in listings.items() if re.search(pattern, title)))
        print(f"| {name} | " + " | ".join(f"{cycles(mca, core, loop):.1f}" for core in CORES) + " |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
