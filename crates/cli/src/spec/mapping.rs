//! The mapping: where a spec's queues and tables are, and their schemas.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use forebay::Result;

use super::document::{At, Document, Section};
use super::{Table, schemas};
use crate::rows::KeySchema;

const DATABASE: &str = "tables.db";

pub struct Mapping<'a> {
    file: &'a Path,
    off_this_disk: Option<&'static str>,
    queues: Vec<(&'a str, At<'a>)>,
    tables: Vec<(&'a str, At<'a>)>,
    used: RefCell<Vec<&'a str>>,
    bound: RefCell<Vec<Bound>>,
}

/// A table that the spec has used so far.
struct Bound {
    path: String,
    /// Its database and name.
    place: (String, String),
    is_owned: bool,
}

/// What a spec calls a queue or a table.
pub struct Names<'a> {
    /// `computation/name`, which it always has.
    pub own: String,
    pub path: Option<&'a str>,
}

impl Names<'_> {
    fn best(&self) -> &str {
        self.path.map_or(&self.own, without_cluster)
    }
}

fn without_cluster(path: &str) -> &str {
    path.strip_prefix('<').and_then(|rest| rest.split_once('>')).map_or(path, |(_, rest)| rest)
}

impl<'a> Mapping<'a> {
    pub fn read(document: &'a Document, off_this_disk: Option<&'static str>) -> Result<Self> {
        let top = document.root().section(&["queues", "tables"], &[])?;
        let (queues, tables) = (top.entries("queues")?, top.entries("tables")?);
        let (used, bound) = Default::default();
        Ok(Self { file: &document.path, off_this_disk, queues, tables, used, bound })
    }

    fn find<'m>(&self, among: &'m [(&'a str, At<'a>)], names: &Names<'_>) -> Option<&'m At<'a>> {
        let with = |is_it: &dyn Fn(&str) -> bool| among.iter().find(|(key, _)| is_it(key));
        let (key, at) = with(&|key| key == names.own)
            .or_else(|| with(&|key| Some(key) == names.path))
            .or_else(|| with(&|key| key == names.best()))?;
        self.used.borrow_mut().push(key);
        Some(at)
    }

    /// A queue's entry. `user` is what the spec says of it.
    pub fn queue(&self, names: &Names<'_>, user: &At<'a>) -> Result<Section<'a>> {
        let entry = self.find(&self.queues, names);
        entry.map_or(Ok(Section::empty(user)), |at| at.section(&["place", "schema"], &[]))
    }

    pub fn place(&self, queue: &Section<'_>) -> Result<Option<PathBuf>> {
        Ok(queue.read("place", At::text)?.map(|place| self.resolve(place)))
    }

    /// A path starts at the mapping's folder.
    fn resolve(&self, place: &str) -> PathBuf {
        match place.contains("://") || place == "-" {
            true => place.into(),
            false => self.file.parent().unwrap_or(Path::new("")).join(place),
        }
    }

    /// The mistake of a queue or table whose schema is not given.
    pub fn lacks_schema(&self, section: &str, names: &Names<'_>, user: &At<'_>) -> forebay::Error {
        user.mistake(format_args!(
            "its schema is unknown. Give it in {}, as \
             {{{section} = {{{:?} = {{schema = [{{name = ...; type = ...}}]}}}}}}",
            self.file.display(),
            names.best()
        ))
    }

    pub fn table(
        &self,
        state: &str,
        names: &Names<'_>,
        key: &KeySchema,
        is_owned: bool,
        user: &At<'_>,
    ) -> Result<Table> {
        let entry = self.find(&self.tables, names);
        let entry = entry.ok_or_else(|| self.lacks_schema("tables", names, user))?;
        let entry = entry.section(&["database", "table", "schema"], &[])?;
        if let (Some(flag), None) = (self.off_this_disk, entry.get("database")) {
            return Err(entry.at.mistake(format_args!(
                "with {flag}, it needs a database. By default it would be in {DATABASE}, \
                 which only this machine has. Give it a postgres:// URL"
            )));
        }
        let database = self.resolve(entry.read("database", At::text)?.unwrap_or(DATABASE));
        let database = database.to_string_lossy().into_owned();
        forebay::sql::Database::new(&database).map_err(|cause| entry.at.mistake(cause))?;
        let last_part = names.best().rsplit('/').next().unwrap_or_default();
        let name = entry.read("table", At::text)?.unwrap_or(last_part).to_owned();

        let (place, mut bound) = ((database.clone(), name.clone()), self.bound.borrow_mut());
        let mut same = bound.iter().filter(|other| other.place == place);
        if let Some(Bound { path, .. }) = same.clone().find(|other| other.path != names.best())
            && entry.get("table").is_none()
        {
            return Err(entry.at.mistake(format_args!(
                "it would share the table {name:?} with {path}. Give it a table of its own"
            )));
        } else if is_owned && same.any(|other| other.is_owned) {
            return Err(user.mistake(format_args!("another manager writes the table {name:?}")));
        }
        bound.push(Bound { path: names.best().into(), place, is_owned });
        let schema = schemas::value_columns(entry.need("schema")?, key, false)?;
        // As in Flow, a joined row is read afresh for each batch.
        let fresh_for = (!is_owned).then(Default::default);
        Ok(Table { state: state.into(), database, name, schema, fresh_for })
    }

    /// An entry that nothing uses is a misspelt one, whose queue would silently be elsewhere.
    pub fn check_used(&self) -> Result<()> {
        let used = self.used.borrow();
        match self.queues.iter().chain(&self.tables).find(|(key, _)| !used.contains(key)) {
            Some((_, at)) => Err(at.mistake(
                "the spec has no such queue or table. Name one by its path, or as computation/name",
            )),
            None => Ok(()),
        }
    }
}
