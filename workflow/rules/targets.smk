EVIDENCE = {
    "built": wiring.each_build(rules.compile.output.record),
    "verified": wiring.each_build(rules.verify_kernel.output.record),
    "passed": [rules.page.output.html],
}


# Comes last, so that one bad kernel fails the run without costing the others their report.
rule require:
    input:
        evidence=lambda wildcards: EVIDENCE[wildcards.stage],
    output:
        marker=touch("results/{target}/status/{stage,built|verified|passed}"),
    log:
        "results/{target}/logs/{stage,built|verified|passed}.log",
    params:
        call=call("require.py", "require"),
        jobs=value(wiring.jobs),
    message:
        "Checking that every kernel has {wildcards.stage}"
    script:
        "../scripts/call.py"


rule build:
    input:
        expand(rules.require.output.marker, target=PROFILE.name, stage="built"),


rule verify:
    input:
        expand(rules.require.output.marker, target=PROFILE.name, stage="verified"),


rule plan:
    input:
        expand(rules.print_plan.output.marker, target=PROFILE.name),


rule smoke:
    input:
        expand(rules.judge_smoke.output.marker, target=PROFILE.name),
