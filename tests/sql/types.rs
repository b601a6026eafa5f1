//! Values on their way into a table and back.

use std::fmt::Debug;

use forebay::{Data, Decimal, ErrorKind, Iter, MemorySink, Result, Time, Uuid, hours};
use serde::{Deserialize, Serialize};

use crate::database::{Db, on_each};
use crate::harness::{Site, assert_fails};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row<V> {
    id: u32,
    value: V,
}

fn write<V: Data + Sync>(db: &Db, value: &V) -> Result<()> {
    let (table, row) = (db.table("cells").key(["id"]), Row { id: 1, value: value.clone() });
    let written = forebay::run(Site::new().settings().workers(1), move |job| {
        job.read("rows", Iter::new([row.clone()])).write("results", table.clone().upsert());
        Ok(())
    });
    written.map(drop)
}

fn read<V: Data>(db: &Db) -> V {
    let (table, rows) = (db.table("cells"), MemorySink::<Row<V>>::new());
    let sink = rows.clone();
    forebay::run(Site::new().settings().workers(1), move |job| {
        job.read("ids", Iter::new([1u32]))
            .key_by(|id| *id)
            .joined_state::<Row<V>>("/cells", table.clone(), hours(1))
            .apply("read", |_, (): &mut (), ctx| {
                let row = ctx.joined_state("/cells")?.get()?;
                ctx.emit(row.unwrap());
                Ok(())
            })
            .write("rows", sink.clone());
        Ok(())
    })
    .unwrap();
    rows.take().remove(0).value
}

fn create(db: &Db, column: &str) {
    db.run("DROP TABLE IF EXISTS cells");
    if !column.is_empty() {
        db.run(&format!("CREATE TABLE cells (id INTEGER PRIMARY KEY, value {column})"));
    }
}

/// With no `column`, the sink creates the table.
#[track_caller]
fn assert_kept<V: Data + Sync + PartialEq + Debug>(db: &Db, column: &str, value: V, shown: &str) {
    create(db, column);
    write(db, &value).unwrap();
    assert_eq!(db.rows("SELECT value FROM cells"), [shown]);
    assert_eq!(read::<V>(db), value);
}

#[track_caller]
fn assert_refused<V: Data + Sync>(db: &Db, column: &str, value: V, cause: &str) {
    create(db, column);
    assert_fails(write(db, &value), ErrorKind::Input, &["\"value\"", cause]);
    assert!(db.all("cells").is_empty());
}

fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

#[test]
fn values_come_back_as_they_were_written() {
    on_each(|db| {
        let (digits, id) = ("-11805916207174113034.250", "67e55044-10b1-426f-9247-bb680e5fe0c8");
        assert_kept(&db, "", decimal(digits), digits);
        assert_kept(&db, "", id.parse::<Uuid>().unwrap(), id);
        assert_kept(&db, "", i64::MIN, "-9223372036854775808");
        assert_kept(&db, "", 0.1 + 0.2, "0.30000000000000004");
        assert_kept(&db, "", None::<String>, "null");
        assert_kept(&db, "", Some(vec![2]), "[2]");
    });
}

#[test]
fn postgres_types_hold_what_fits_them() {
    let Some(db) = Db::postgres() else { return };
    let time: Time = "2025-03-04T05:06:07.000008Z".parse().unwrap();
    db.run(&format!(
        "ALTER DATABASE {} SET timezone = 'Asia/Kolkata'",
        db.rows("SELECT current_database()")[0]
    ));
    assert_kept(&db, "", time, "2025-03-04 10:36:07.000008+05:30");
    assert_kept(&db, "timestamp", time, "2025-03-04 05:06:07.000008");
    assert_kept(&db, "", u64::MAX, "18446744073709551615");
    assert_kept(&db, "numeric(6, 2)", decimal("-1234.5"), "-1234.50");
    assert_kept(&db, "bytea", vec![0u8, 92, 255], "\\x005cff");
    assert_kept(&db, "text[]", vec!["a,b".to_owned(), "NULL".into()], "{\"a,b\",\"NULL\"}");
    assert_kept(&db, "boolean", true, "t");
    assert_kept(&db, "inet", "10.0.0.0/8".to_owned(), "10.0.0.0/8");

    assert_refused(&db, "numeric(6, 2)", decimal("0.005"), "rounded");
    assert_refused(&db, "numeric(6, 2)", decimal("10000"), "out of range");
    assert_refused(&db, "numeric(6, 2)[]", vec![decimal("1.005")], "rounded");
    assert_refused(&db, "smallint", 40_000, "out of range");
    assert_refused(&db, "varchar(3)", "abcd".to_owned(), "too long");
    assert_refused(&db, "text", "a\0b".to_owned(), "NUL");
    assert_refused(&db, "timestamptz(0)", time, "rounded");
}

#[test]
fn sqlite_never_rounds_a_decimal_or_drops_a_float() {
    let db = Db::sqlite();
    create(&db, "DECIMAL(20, 2)");
    assert_fails(write(&db, &decimal("1.10")), ErrorKind::Output, &["\"value\"", "Make it TEXT"]);
    assert_refused(&db, "REAL", f64::NAN, "would become null");
    assert_refused(&db, "INTEGER", u64::MAX, "out of range");
    assert_refused(&db, "NUMERIC", "007".to_owned(), "would become a number");
}
