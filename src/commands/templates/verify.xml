<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="pactgate verify" tests="{{ cases.len() }}" failures="{{ self.count(Status::Failed) }}" skipped="{{ self.count(Status::Unverified) }}">
{%- for case in cases %}
<testcase classname="{{ case.class }}" name="{{ case.name }}">
{%- if case.status == Status::Failed %}<failure message="{{ case.message }}"/>
{%- else if case.status == Status::Unverified %}<skipped message="{{ case.message }}"/>
{%- endif -%}
</testcase>
{%- endfor %}
</testsuite>
</testsuites>
