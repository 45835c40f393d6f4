rule toolchain:
    input:
        records=RECORDS_STAMP,
    output:
        version="results/{target}/toolchain/{tool}.txt",
    log:
        "results/{target}/logs/toolchain/{tool}.log",
    params:
        call=call("kernels.py", "record_tool"),
        builder=value(wiring.builder),
        identity=value(wiring.tool_identity),
    message:
        "Finding or installing {wildcards.tool}"
    run:
        run_call(log, wildcards, input, output, params)


rule harness:
    input:
        tools=wiring.tool_files(rules.toolchain.output.version, wiring.builder.linker),
    output:
        object="results/{target}/build/harness.o",
    log:
        "results/{target}/logs/harness.log",
    params:
        call=call("kernels.py", "compile_harness"),
        builder=value(wiring.builder),
        sources=[content_digest(ROOT / name) for name in HARNESS_SOURCES],
    message:
        "Compiling the harness"
    run:
        run_call(log, wildcards, input, output, params)


BUILD = "results/{target}/build/{compiler}/{kernel}"


# The compiler and the assembler say which files they read, and the build's receipt lists those.
rule compile:
    input:
        harness=rules.harness.output.object,
        tools=lambda wildcards: wiring.tool_files(
            rules.toolchain.output.version, wildcards.compiler
        ),
    output:
        folder=directory(BUILD),
        record=f"{BUILD}.json",
    log:
        "results/{target}/logs/compile/{compiler}/{kernel}.log",
    params:
        call=call("kernels.py", "compile_kernel"),
        entry=value(lambda wildcards: wiring.entries[wildcards.kernel]),
        builder=value(wiring.builder),
        libmpg=wiring.libmpg,
        peer_pin=lambda wildcards: wiring.peer_pin(wildcards.kernel),
        attempt=attempt(f"{BUILD}/{RECEIPT}"),
    message:
        "Compiling {wildcards.kernel} with {wildcards.compiler}"
    run:
        run_call(log, wildcards, input, output, params)
