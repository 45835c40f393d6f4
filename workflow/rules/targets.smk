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
        attempt=lambda wildcards: wildcards.stage == "verified" and THIS_RUN,
    message:
        "Checking that every kernel has {wildcards.stage}"
    run:
        run_call(log, wildcards, input, output, params)


rule archive:
    input:
        harness=rules.harness.output.object,
        builds=wiring.each_build(rules.compile.output.folder),
        records=EVIDENCE["verified"],
        verified=expand(rules.require.output.marker, target=wiring.name, stage="verified"),
    output:
        archive="results/{target}/library/libternary_gemv.a",
        header="results/{target}/library/ternary_gemv.h",
    log:
        "results/{target}/logs/library.log",
    params:
        call=call("kernels.py", "make_library"),
        builder=value(wiring.builder),
    message:
        "Writing {output.archive}"
    run:
        run_call(log, wildcards, input, output, params)


rule library:
    input:
        expand(rules.archive.output, target=wiring.name),


rule build:
    input:
        expand(rules.require.output.marker, target=wiring.name, stage="built"),


rule verify:
    input:
        expand(rules.require.output.marker, target=wiring.name, stage="verified"),


rule plan:
    input:
        expand(rules.print_plan.output.marker, target=wiring.name),


rule smoke:
    input:
        expand(rules.judge_smoke.output.marker, target=wiring.name),
