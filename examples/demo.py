"""Log the transit line, improve it with Hi-CoLA on Ray actors, and check the certificate."""

import sys
from pathlib import Path

import distsafe
from distsafe import progress

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
log, result = folder / "transit.parquet", folder / "result"

with progress.shown():
    progress.say("Logging 12,000 two-hour episodes of the transit line.")
    distsafe.collect("transit-benchmark", episodes=12_000, out=log)
    progress.say("Searching with Hi-CoLA on two Ray actors, then testing on unseen episodes.")
    certificate = distsafe.improve(log, search="hicola", workers=2, out=result)
if not certificate["certified"]:
    sys.exit(f"Not enough evidence. {certificate['reason']}")

print(f"\nCertified. {certificate['claim']}\nIt assumes:")
print(*(f"  - {assumption}" for assumption in certificate["assumptions"]), sep="\n")

old, new = (
    distsafe.collect(
        "transit-benchmark", episodes=10_000, policy=policy, seed=seed, out=folder / name
    )
    for seed, policy, name in ((1, None, "old.parquet"), (2, result, "new.parquet"))
)
gain = new["mean_return"] - old["mean_return"]
error = (old["standard_error"] ** 2 + new["standard_error"] ** 2) ** 0.5
print(
    f"\nOn 10,000 fresh episodes each: {old['mean_return']:.2f} riders before, "
    f"{new['mean_return']:.2f} after, a gain of {gain:.2f} (standard error {error:.2f})."
)
if gain < certificate["gain_lower_bound"] - 2 * error:
    sys.exit("That is below the certified bound.")
print(f"That confirms the certificate, which is in {result} with the policy.")
