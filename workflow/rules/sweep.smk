JOB = wiring.jobs["{job}"]
# Holds while raw/, the schedule and the failed cells are as `collect` left them.
COLLECTED = "results/{target}/status/collected"


rule schedule:
    input:
        records=RECORDS,
        builds=wiring.each_build(rules.compile.output.folder),
        packed=wiring.each_build(rules.pack.output.folder),
        weights=rules.weights.output.folder,
    output:
        schedule="results/{target}/schedule/{purpose}.json",
    log:
        "results/{target}/logs/schedule/{purpose}.log",
    params:
        call=call("sweep.py", "write_schedule"),
        entries=value(wiring.entries),
        settings=value(lambda wildcards: experiment.timed_settings(wildcards.purpose)),
        setup=value(wiring.setup),
        host=wiring.builder.for_host and value_digest(host.identity()),
        attempt=lambda wildcards: (
            attempt(COLLECTED)(wildcards) if wildcards.purpose == "sweep" else THIS_RUN
        ),
    message:
        "Scheduling the samples that the {wildcards.purpose} lacks"
    run:
        run_call(log, wildcards, input, output, params)


# No job is known to Snakemake until this has allowed the whole schedule.
checkpoint budget:
    input:
        schedule=rules.schedule.output.schedule,
    output:
        allowed="results/{target}/schedule/{purpose}.allowed",
    log:
        "results/{target}/logs/budget/{purpose}.log",
    params:
        call=call("sweep.py", "check_budget"),
        setup=value(wiring.setup),
    message:
        "Checking the {wildcards.purpose}'s cost"
    run:
        run_call(log, wildcards, input, output, params)


# The one rule that leaves this machine. Its samples go to raw/, which is no rule's output.
# It has no inputs, so that nothing upstream can make Snakemake buy a finished job again.
rule measure:
    output:
        marker=JOB / DONE,
    log:
        JOB / "measure.log",
    threads: workflow.cores if wiring.scheduler.runs_here else 1
    resources:
        **wiring.scheduler.resources(wiring.jobs),
    message:
        "Timing the cells of {wildcards.job}"
    shell:
        f"bash {wiring.jobs['{wildcards.job}'] / SCRIPT}"


rule collect:
    input:
        schedule=rules.schedule.output.schedule.replace("{purpose}", "sweep"),
        measured=lambda wildcards: wiring.job_markers(
            checkpoints.budget.get(purpose="sweep", **wildcards).output.allowed
        ),
        records=RECORDS,
        tools=wiring.tool_files(rules.toolchain.output.version),
    output:
        receipt=COLLECTED,
    log:
        "results/{target}/logs/collect.log",
    params:
        call=call("sweep.py", "collect"),
        setup=value(wiring.setup),
        machine=value(experiment.machine),
        entries=value(experiment.kernels),
        models=[decoder.name for decoder in experiment.subjects.decoders],
        skipped=value(experiment.skipped),
        attempt=attempt(COLLECTED),
    message:
        "Gathering the records into results/{wildcards.target}/raw"
    run:
        run_call(log, wildcards, input, output, params)


rule print_plan:
    input:
        schedule=rules.schedule.output.schedule.replace("{purpose}", "sweep"),
    output:
        marker=touch("results/{target}/status/planned"),
    log:
        "results/{target}/logs/plan.log",
    params:
        call=call("sweep.py", "print_plan"),
        setup=value(wiring.setup),
        attempt=THIS_RUN,
    message:
        "The plan"
    run:
        run_call(log, wildcards, input, output, params)


rule judge_smoke:
    input:
        schedule=rules.schedule.output.schedule.replace("{purpose}", "smoke"),
        measured=lambda wildcards: wiring.job_markers(
            checkpoints.budget.get(purpose="smoke", **wildcards).output.allowed
        ),
    output:
        marker=touch("results/{target}/status/smoked"),
    log:
        "results/{target}/logs/smoke.log",
    params:
        call=call("sweep.py", "judge_smoke"),
        setup=value(wiring.setup),
        builds=value(experiment.smoke_builds),
        attempt=THIS_RUN,
    message:
        "Judging the smoke job"
    run:
        run_call(log, wildcards, input, output, params)
