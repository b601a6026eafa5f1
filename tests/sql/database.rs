//! A database as any other program sees it. Nothing here goes through Forebay.

use forebay::sql::{Database, Table};
use postgres::{Client, NoTls, SimpleQueryMessage};
use rusqlite::types::ValueRef;

use crate::harness::{Site, service, sorted};

/// An empty database, and a site for the job that uses it.
pub struct Db {
    pub url: String,
    pub site: Site,
}

/// Runs a test on SQLite, and then on PostgreSQL.
pub fn on_each(test: impl Fn(Db)) {
    test(Db::sqlite());
    Db::postgres().map(test);
}

impl Db {
    pub fn sqlite() -> Self {
        let site = Site::new();
        Self { url: format!("sqlite://{}", site.path("data.db").display()), site }
    }

    pub fn postgres() -> Option<Self> {
        Some(Self::on_server(&service("postgres")?))
    }

    pub fn on_server(server: &str) -> Self {
        let name = format!("test_{:x}", fastrand::u64(..));
        let mut client = Client::connect(server, NoTls).unwrap();
        client.batch_execute(&format!("CREATE DATABASE {name}")).unwrap();
        Self { url: format!("{}/{name}", server.rsplit_once('/').unwrap().0), site: Site::new() }
    }

    pub fn table(&self, name: &str) -> Table {
        Database::new(&self.url).unwrap().table(name)
    }

    fn file(&self) -> Option<rusqlite::Connection> {
        Some(rusqlite::Connection::open(self.url.strip_prefix("sqlite://")?).unwrap())
    }

    pub fn run(&self, sql: &str) {
        match self.file() {
            Some(file) => file.execute_batch(sql).unwrap(),
            None => Client::connect(&self.url, NoTls).unwrap().batch_execute(sql).unwrap(),
        }
    }

    /// A query's rows, sorted, with `|` between cells.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let Some(file) = self.file() else {
            let answers = Client::connect(&self.url, NoTls).unwrap().simple_query(sql).unwrap();
            return sorted(answers.iter().filter_map(|answer| {
                let SimpleQueryMessage::Row(row) = answer else { return None };
                Some(Vec::from_iter((0..row.len()).map(|n| row.get(n).unwrap_or("null"))).join("|"))
            }));
        };
        let show = |cell: ValueRef<'_>| match cell {
            ValueRef::Null => "null".into(),
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            ValueRef::Text(text) => String::from_utf8(text.into()).unwrap(),
            ValueRef::Blob(bytes) => format!("{bytes:?}"),
        };
        let mut statement = file.prepare(sql).unwrap();
        let count = statement.column_count();
        let rows = statement.query_map([], |row| {
            Ok(Vec::from_iter((0..count).map(|n| show(row.get_ref_unwrap(n)))).join("|"))
        });
        sorted(rows.unwrap().map(Result::unwrap))
    }

    pub fn all(&self, table: &str) -> Vec<String> {
        self.rows(&format!("SELECT * FROM {table}"))
    }
}
