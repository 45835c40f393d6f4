WEIGHTS = "results/{target}/weights"


rule weights:
    input:
        records=RECORDS_STAMP,
    output:
        folder=directory(WEIGHTS),
    log:
        "results/{target}/logs/weights.log",
    params:
        call=call("inputs.py", "make_weights"),
        shapes=value(experiment.stored_shapes),
        chains=value(experiment.timed_chains),
        seed=experiment.config.seed,
        attempt=attempt(f"{WEIGHTS}/{RECEIPT}"),
    message:
        "Making seeded matrices and their right products"
    run:
        run_call(log, wildcards, input, output, params)


PACKED = "results/{target}/packed/{layout}"


rule pack:
    input:
        weights=rules.weights.output.folder,
    output:
        folder=directory(PACKED),
    log:
        "results/{target}/logs/pack/{layout}.log",
    params:
        call=call("inputs.py", "pack_weights"),
        shapes=value(experiment.stored_shapes),
        packer=value(lambda wildcards: wiring.packers[wildcards.layout]),
        attempt=attempt(f"{PACKED}/{RECEIPT}"),
    message:
        "Packing the matrices as {wildcards.layout}"
    run:
        run_call(log, wildcards, input, output, params)


rule checkpoint_weights:
    input:
        records=RECORDS_STAMP,
    output:
        folder=directory("results/{target}/checkpoints"),
    log:
        "results/{target}/logs/checkpoints.log",
    params:
        call=call("inputs.py", "sample_checkpoints"),
        paths=value(experiment.subjects.checkpoints),
        contents=wiring.checkpoint_digests,
        i2s_block=experiment.config.i2s_block,
        ternarise=experiment.config.ternarise,
    message:
        "Reading the weights of the checkpoints, if any"
    run:
        run_call(log, wildcards, input, output, params)
