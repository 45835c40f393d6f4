report: "../report/workflow.rst"


REPORTED = "results/{target}/status/reported"


rule page:
    input:
        collected=rules.collect.output.receipt,
    output:
        tables=report(
            directory("results/{target}/rendered/tables"),
            patterns=["{name}.csv"],
            caption="../report/table.rst",
            category="Tables",
            labels={"table": "{name}"},
        ),
        figures=report(
            directory("results/{target}/rendered/figures"),
            patterns=["{name}.svg"],
            caption="../report/figure.rst",
            category="Figures",
            labels={"figure": "{name}"},
        ),
        html=report(
            "results/{target}/report.html",
            caption="../report/page.rst",
            category="Answers",
            labels={"target": "{target}"},
        ),
        receipt=REPORTED,
    log:
        "results/{target}/logs/report.log",
    params:
        call=call("report.py", "write_report"),
        raw=str(wiring.jobs.raw),
        attempt=attempt(REPORTED),
    message:
        "Writing the tables, the figures and {output.html}"
    run:
        run_call(log, wildcards, input, output, params)
