# Both rules record a kernel's failure and succeed, so that the others still get their report.
rule verify_kernel:
    input:
        built=rules.compile.output.record,
        build=rules.compile.output.folder,
        weights=rules.weights.output.folder,
        packed=lambda wildcards: rules.pack.output.folder.format(
            target=wildcards.target, layout=wiring.entries[wildcards.kernel].layout_name
        ),
        checkpoints=rules.checkpoint_weights.output.folder,
        tools=wiring.tool_files(rules.toolchain.output.version, "qemu"),
    output:
        record="results/{target}/verdicts/{compiler}/{kernel}.json",
    log:
        "results/{target}/logs/verify/{compiler}/{kernel}.log",
    params:
        call=call("kernels.py", "verify_kernel"),
        entry=value(lambda wildcards: wiring.entries[wildcards.kernel]),
        builder=value(wiring.builder),
        shapes=value(experiment.stored_shapes),
        seed=experiment.config.seed,
        raw=str(wiring.jobs.raw),
    message:
        "Verifying {wildcards.kernel} ({wildcards.compiler})"
    run:
        run_call(log, wildcards, input, output, params)


rule model_kernel:
    input:
        verified=rules.verify_kernel.output.record,
        harness=rules.harness.output.object,
        build=rules.compile.output.folder,
        tools=wiring.tool_files(rules.toolchain.output.version, "llvm-mca", "llvm-objdump"),
    output:
        record="results/{target}/modelled/{compiler}/{kernel}.json",
    log:
        "results/{target}/logs/model/{compiler}/{kernel}.log",
    params:
        call=call("kernels.py", "model_kernel"),
        entry=value(lambda wildcards: wiring.entries[wildcards.kernel]),
        builder=value(wiring.builder),
        machine=value(experiment.machine),
        settings=value(experiment.settings("modelled")),
    message:
        "Modelling {wildcards.kernel} ({wildcards.compiler})"
    run:
        run_call(log, wildcards, input, output, params)


# Without a model, the records end with verification.
RECORDS = wiring.each_build(
    (rules.model_kernel if experiment.is_modelled else rules.verify_kernel).output.record
)
