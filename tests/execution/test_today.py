"""Tables of today's states and ages, as planners save them."""

import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

import tempo
from tempo.cli.options import pairs
from tempo.execution.today import Spelling, Today
from tests.fuzzing import fuzz

MODES = {"mode[1]": "running", "mode[2]": "in_repair", "mode[3]": "running"}
AGES = {"wear_out[1]": 30.5, "wear_out[3]": 12, "repair_done[2]": 0}
NOON = datetime(2024, 3, 31, 12)


@pytest.fixture(scope="module")
def plans(bundled):
    sizes = {"pumps": {"n": 3, "crews": 1}, "sysadmin": {"n": 3}, "standby": {}, "age_replacement": {}}
    return {name: tempo.plan(bundled(name, **size), phases=3) for name, size in sizes.items()}


@pytest.fixture
def read(plans, tmp_path):
    """Rows are parted by ' / ', and files by ' // '."""

    def read(text, domain="pumps", state=None, ages=None, **spelling):
        paths = [tmp_path / f"today{number or ''}.csv" for number in range(text.count(" // ") + 1)]
        for path, own in zip(paths, text.split(" // "), strict=True):
            path.write_bytes(own.replace(" / ", "\r\n").encode("utf-8-sig"))
        return Today(plans[domain], paths, Spelling(**spelling), state or {}, ages or {}, [])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "pump,mode,age / 1,running,30.5 / 2,in_repair, / 3,running,12",
        "Fleet /  / PUMP ID;Site;Status;Age (days) / P-03;a;RUNNING;12 / P-02;b;In repair; / P-01;c;Running;30,5",
        "tag\tmode\tage_hours / 1\trunning\t732 / 2\tin-repair\tn/a / 3\trunning\t288",
        "row,pump,mode,wear_out,repair_done / 1,3,running,12, / 2,1,running,30.5,0 / 3,2,in_repair,140,",
        "pump,mode,Wear out age,overhaul_age / 1.0,running,30.5,60 / 2.0,in_repair,,60 / 3.0,running,12,60",
        "pump,mode,days since last overhaul / 1,running,30.5 / 2,in_repair,90 / 3,running,12",
        "pump,mode,last_overhaul / 1,running,2024-03-01 / 2,in_repair,2023-01-01 / 3,running,2024-03-19 12:00",
        "pump,mode,overhauled,last repair / 1,running,1.3.24,5.1.24 / 2,in_repair,, / 3,running,1.1.24,19.3.24 12:00",
        "pump,mode,age,last inspection / 1,running,30.5,2024-03-30 / 2,in_repair,,2024-03-30 / 3,running,12,2024-03-30",
        "name,value / mode[1],running / Mode[2],in_repair / mode[3],running / age(wear_out[1]),30.5 / wear_out[3],12",
        "name,value,age / mode[1],running,30.5 / mode[2],in_repair, / mode[3],running,12",
        "pump,variable,value / 1,mode,running / 1,age,30.5 / 2,mode,in_repair / 3,mode,running / 3,age,12",
        "pump,mode / 1,running / 2,in_repair / 3,running // pump,age / 3,12 / 1,30.5",
    ],
)
def test_spellings_of_one_fleet_agree(read, text):
    today = read(text, as_of=NOON)
    assert (today.state, today.ages) == (MODES, pytest.approx(AGES))
    assert "taken as just begun: repair_done[2]" in today.notes[0]


def test_a_workbook_with_dates(plans, tmp_path):
    last = pd.to_datetime(["2024-03-01 00:00", None, "2024-03-19 12:00"])
    pd.DataFrame({"Pump": [1, 2, 3], "Mode": MODES.values(), "Last overhaul": last}).to_excel(tmp_path / "fleet.xlsx")
    today = Today(plans["pumps"], [tmp_path / "fleet.xlsx"], Spelling(NOON), {}, {}, [])
    assert (today.state, today.ages) == (MODES, AGES)
    assert "If repair_done came later" in today.notes[1]


def test_a_plain_age_belongs_to_the_clock_that_runs(read):
    today = read("pump,mode,age,site / 1,failed,130,a / 2,in_overhaul,2,b / 3,running,12,c")
    assert today.ages == {"overhaul_done[2]": 2, "wear_out[3]": 12} and not today.notes
    age = "the age of the clock that runs (unit: day)"
    assert today.columns == {"pump": "the member", "mode": "mode", "age": age, "site": "not read"}


def test_a_column_that_counts_the_rows_is_not_taken_for_the_members(read):
    text = "Priority,Tag,mode,age / 1,P-103,running,12 / 2,P-102,in_repair, / 3,P-101,running,30.5"
    with pytest.raises(tempo.InputError, match="'Priority' may only count the rows, and 'Tag'"):
        read(text)
    assert read(text, columns={"priority": "member"}).ages["wear_out[1]"] == 12
    assert read(text.replace("Priority", "Asset ID")).ages["wear_out[1]"] == 12


def test_a_column_of_units_is_not_passed_over(read):
    text = "pump,mode,age,UoM / 1,running,30.5,days / 2,in_repair,, / 3,running,12,Weeks"
    with pytest.raises(tempo.InputError, match="'UoM' holds units of time, which may be those of 'age'"):
        read(text)
    assert read(text, columns={"uom": "ignore"}).ages == read(text.replace("Weeks", "d")).ages == AGES


def test_a_shift_needs_its_age_even_if_the_plan_does_not_read_it():
    shift = {"after": "fixed(8)", "do": "day = not day"}
    domain = {"state": {"day": True}, "events": {"shift": shift}, "costs": {"light": "not day"}, "objective": "average"}
    policy = tempo.plan(tempo.Domain.from_dict(domain), phases=1)
    with pytest.raises(tempo.InputError, match="There is no age for shift"):
        Today(policy, [pd.DataFrame({"day": ["yes"]})], Spelling(), {}, {}, [])


def test_dates_with_a_zone_are_counted_up_to_a_local_time(read):
    first, third = (NOON.astimezone() - timedelta(AGES[f"wear_out[{pump}]"]) for pump in (1, 3))
    text = f"pump,mode,since / 1,running,{first.astimezone(UTC)} / 2,in_repair,n/a / 3,running,{third}"
    assert read(text, as_of=NOON).ages == pytest.approx(AGES)


def test_columns_can_be_named_and_flags_come_first(read):
    columns = {"Pumpe": "member", "Zustand": "mode", "alter": "wear_out", "age": "ignore"}
    text = "Nr,Pumpe,Zustand,Alter,Age / 1,3,running,12,9 / 2,2,failed,,9 / 3,1,running,1,9"
    today = read(text, state={"mode[2]": "in_repair"}, ages={"wear_out[1]": 30.5}, columns=columns)
    assert (today.state, today.ages) == (MODES, AGES)
    assert set(read("pump,age / 1,1 / 2,2 / 3,3", state={"mode": "running"}).state.values()) == {"running"}


@pytest.mark.parametrize(
    ("text", "ages"),
    [
        ("machine,up,reboot,reboot age / 0,yes,, / 1,No,on,0.25 / 2,0,off,", {"reboot[1]": 0.25}),
        ("machine,status,reboot / 0,up, / 1,down,0.25 / 2,down,", {"reboot[1]": 0.25}),
        ("machine,up,reboot / 0,TRUE,0 / 1,FALSE,1 / 2,FALSE,0", {"reboot[1]": 0}),
    ],
)
def test_truths_and_timed_actions(read, text, ages):
    today = read(text, "sysadmin")
    assert (today.state, today.on, today.ages) == ({"up[0]": True, "up[1]": False, "up[2]": False}, ["reboot[1]"], ages)


@pytest.mark.parametrize(
    "text",
    [
        "pump,mode,age / A,duty,40 / B,idle,9 // name,value / spare,ordered / week_over,no / week,2 / delivery,11",
        "pump,mode,age,spare,week over,week,delivery / a,duty,40,ordered,false,2,11 / b,idle,9,,false,,11",
    ],
)
def test_shared_variables(read, text):
    today = read(text, "standby")
    assert today.state == {"mode[a]": "duty", "mode[b]": "idle", "spare": "ordered", "week_over": False}
    assert today.ages == {"wear_out[a]": 40, "wear_out[b]": 9, "week": 2, "delivery": 11}


def test_a_domain_without_members(read):
    assert read("age / 120", "age_replacement").ages == {"wear_out": 120}


HEAD, REST = "pump,mode,age / ", " / 2,failed, / 3,running,12"
STANDBY = {"domain": "standby", "state": {"spare": "none", "week_over": False}, "ages": {"week": 0}}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEAD + "1,running,5 / 3,running,12", {}, r"no value for mode\[2\]\. Add the missing rows"),
        (HEAD + "1,,5" + REST, {}, r"no value for mode\[1\]"),
        (HEAD + "1,running," + REST, {}, r"no age for wear_out\[1\]"),
        (HEAD + "3,running,5" + REST, {}, r"today.csv:4: pump 3 is in row 2 and again in row 4"),
        (HEAD + "0,running,5" + REST, {}, r"today.csv:2: .*'0' in column 'pump' is no member .* 1, 2 and 3"),
        (HEAD + "-1,running,5" + REST, {}, "'-1' in column 'pump' is no member"),
        (HEAD + "1,broken,5" + REST, {}, r"today.csv:2: .*cannot be 'broken'. Write one of running, failed"),
        (HEAD + "1,running,-5" + REST, {}, "cannot be an age"),
        (HEAD + "1,running,old" + REST, {}, "is not a number"),
        (HEAD + '1,running,"1,234"' + REST, {}, "decimals or thousands"),
        (HEAD + "1,in_overhaul,75" + REST, {}, r"too long for overhaul_done\[1\].*old age of wear_out"),
        (HEAD + "1,in_repair,1 / 2,in_repair,1 / 3,failed,", {}, "today.csv: More of crew is in use"),
        (HEAD + "1,running,5" + REST, {"columns": {"aeg": "ignore"}}, "no column 'aeg'"),
        (HEAD + "1,running,5" + REST, {"columns": {"age": "wear"}}, "'wear_out', the nearest"),
        ("pump,health,age / 1,running,5" + REST, {}, r"Add a column 'mode'.*'health'.*--column"),
        ("pump,mode,age (cycles) / 1,running,5" + REST, {}, r"no age for wear_out\[1\].*'age \(cycles\)'"),
        ("pump,mode,last inspection / 1,running,5" + REST, {}, "no age for"),
        ("pump,mode,last overhaul / 1,running,45" + REST, {"as_of": NOON}, "is not a date"),
        ("pump,mode,age,age / 1,running,5,6 / 2,failed,, / 3,failed,,", {}, "Two columns are named 'age'"),
        ("pump,mode,age,wear_out / 1,running,5,6 / 2,failed,, / 3,failed,,", {}, r"differ on the age of wear_out\[1\]"),
        ("no,tag,mode / 1,2,failed / 2,1,running / 3,3,failed", {}, "'no' and 'tag' could each name the members"),
        ("pump,mode,since / 1,running,2024-03-01 / 2,failed, / 3,failed,", {}, "--as-of"),
        ("pump,mode,since / 1,running,2024-04-01 / 2,failed, / 3,failed,", {"as_of": NOON}, "later than 2024-03-31"),
        ("pump,mode,since / 1,running,01/02/2024 / 2,failed, / 3,failed,", {"as_of": NOON}, "the day or the month"),
        ("1,running,5" + REST, {}, "No column names a state variable"),
        ("name,value / mode[1],failed / mode[1],running", {}, r"row 2 and 'mode' in row 3 differ on mode\[1\]"),
        ("name,value / mode[1],failed / mdoe[2],failed", {}, "no state variable or clock. Write 'mode'"),
        ("name,value / mode[1],failed / mode[9],failed", {}, "is no member"),
        ("pump,mode,age / a,duty,4 / b,idle,9", {"domain": "standby"}, "no value for spare and week_over"),
        (
            "pump,mode,since / a,duty,2024-01-01 / b,failed,",
            STANDBY | {"as_of": NOON},
            "stands still while it is paused",
        ),
        ("machine,up,reboot age (h) / 0,1, / 1,0,1 / 2,1,", {"domain": "sysadmin"}, "no time_unit"),
    ],
)
def test_doubts_are_refused(read, text, options, message):
    with pytest.raises(tempo.InputError, match=message):
        read(text, **options)


TRUCKS = {
    "sets": {"trucks": "range(2)", "parts": ["engine", "tyres"]},
    "state": {"ok[t in trucks, p in parts]": True, "shop[t in trucks]": False},
    "events": {
        "fail[t in trucks, p in parts]": {"when": "ok[t, p]", "after": "uniform(low=1, high=9)", "do": "ok[t, p] = 0"}
    },
    "actions": {"bring_in[t in trucks]": {"do": "shop[t] = true"}},
    "objective": "discounted(rate=1)",
}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("part,Truck,ok,age,shop / tyres,1,yes,4,yes / engine,1,no,,yes / engine,0,yes,1,no / Tyres,0,yes,2,no", {}),
        ("Truck;Shop;Engine OK;Tyres OK;Engine age;age of tyres / T01;yes;no;yes;;4 / T00;no;yes;yes;1;2", {}),
        ("truck,shop,ok[engine],ok[tyres],a,b / 0,0,1,1,1,2 / 1,1,0,1,,4", {"a": "fail[engine]", "b": "fail[tyres]"}),
    ],
)
def test_members_with_two_indices_by_row_or_by_column(plans, read, text, columns):
    plans["trucks"] = plans.get("trucks") or tempo.plan(tempo.Domain.from_dict(TRUCKS), phases=2)
    today = read(text, "trucks", columns=columns)
    assert today.ages == {"fail[0,engine]": 1, "fail[0,tyres]": 2, "fail[1,tyres]": 4}
    assert {name for name, value in today.state.items() if not value} == {"shop[0]", "ok[1,engine]"}
    with pytest.raises(tempo.InputError, match="again in row"):
        read(f"{text} / {text.split(' / ')[1]}", "trucks", columns=columns)


def test_the_list_keeps_the_spelling_of_the_members(plans):
    table = pd.DataFrame({"tag": ["P-03", "P-02", "P-01"], "mode": ["failed", "running", "running"], "age": 1})
    header, first, *_ = tempo.decide(plans["pumps"], table).rows()
    assert (header[-1], first[2], first[-1]) == ("in_table", "repair[3]", "P-03")


def test_fuzz_tables(plans, tmp_path):
    def read(text):
        (path := tmp_path / "today.csv").write_text(text, encoding="utf-8")
        result = tempo.decide(plans["pumps"], path, as_of="2024-03-31", output=tmp_path / "work.csv")
        json.dumps([str(result), result.to_json()], allow_nan=False)

    samples = [
        "pump,mode,age\n1,running,30.5\n2,in_repair,\n3,failed,12\n",
        "Fleet\n\nPUMP ID;Site;Status;Age (hours)\nP-03;a;RUNNING;12\nP-02;b;In repair;\nP-01;c;Running;30,5\n",
        "pump,mode,overhauled,last repair\n1,running,1.3.24,5.1.24\n2,in_repair,,\n3,running,1.1.24,19.3.24 12:00\n",
        "name,value\nmode[1],running\nMode[2],in_repair\nmode[3],running\nage(wear_out[1]),30.5\nwear_out[3],12\n",
    ]
    fuzz(read, samples, count=60)


def test_fuzz_the_flags_of_a_decision(plans):
    def read(text):
        state, ages, on = ([part.split(";") for part in text.split("\n")] + [[], []])[:3]
        decision = plans["sysadmin"].decide(pairs(state, "--state"), pairs(ages, "--age"), on)
        json.dumps(decision.to_json(), allow_nan=False)

    fuzz(read, ["up[1]=false;up[2]=no\nreboot[1]=0.4;crash[0]=2\nreboot[1]"], count=200)
