//! `~/.aws/config` and `~/.aws/credentials`, by the AWS CLI's rules. The SDK's own parser refuses many files that the CLI takes.

use std::{
    collections::BTreeMap,
    fmt::Write,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use configparser::ini::{Ini, IniDefault};

use super::ProfileError;

/// One profile, SSO session or list of services.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    settings: BTreeMap<String, String>,
    /// Whether its keys are in the credentials file, which puts them before a credential process.
    pub has_stored_keys: bool,
}

impl Section {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }
}

#[derive(Debug, Default)]
pub struct Files {
    /// By the word before the name, such as `profile`, and the name.
    sections: BTreeMap<(String, String), Section>,
    /// The first line of each section that cannot be read, and where it is.
    broken: Vec<(String, String)>,
}

impl Files {
    pub fn read() -> Result<Self, ProfileError> {
        let mut files = Self::default();
        for (variable, name) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
            let path = expand_home(&first_set([variable]).unwrap_or_else(|| format!("~/.aws/{name}")));
            match std::fs::read(&path) {
                Ok(bytes) => files.add(&encoding_rs::UTF_8.decode(&bytes).0, &path, name == "credentials"),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                    ) => {}
                Err(error) => return Err(ProfileError::Unreadable(format!("{}: {error}", path.display()))),
            }
        }
        Ok(files)
    }

    /// Each section is parsed alone, so that a broken one harms no other.
    fn add(&mut self, text: &str, path: &Path, is_credentials: bool) {
        let mut rules = IniDefault::default();
        (rules.multiline, rules.case_sensitive, rules.enable_inline_comments) = (true, true, false);
        rules.default_section = "DEFAULT".into();
        let (lines, mut parsed, mut number): (Vec<_>, Vec<_>, _) = (text.lines().collect(), Vec::new(), 1);
        for section in lines.chunk_by(|_, next| !next.starts_with('[')) {
            match Ini::new_from_defaults(rules.clone()).read(section.join("\n")) {
                Ok(sections) => parsed.extend(sections),
                Err(_) => self
                    .broken
                    .push((section[0].into(), format!("{}, in the section at line {number}", path.display()))),
            }
            number += section.len();
        }
        let shared: Vec<_> = parsed
            .iter()
            .filter(|(header, _)| header == "DEFAULT")
            .flat_map(|(_, settings)| settings.clone())
            .collect();
        for (header, own) in parsed {
            let Some(key) = key_of(&header, is_credentials) else { continue };
            let section =
                self.sections.entry(key.clone()).or_insert_with(|| Section { name: key.1, ..Section::default() });
            for (key, value) in shared.iter().cloned().chain(own) {
                section.has_stored_keys |= is_credentials && key.eq_ignore_ascii_case("aws_access_key_id");
                section.settings.insert(key.to_lowercase(), value.unwrap_or_default());
            }
        }
    }

    pub fn section(&self, kind: &str, name: &str) -> Option<&Section> {
        self.sections.get(&(kind.into(), name.into()))
    }

    pub fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.sections.keys().filter(|(kind, _)| kind == "profile").map(|(_, name)| name.as_str())
    }

    /// The default profile need not exist.
    pub fn profile(&self, name: &str) -> Result<Section, ProfileError> {
        let is_its_header = |line: &str| {
            line.split(['[', ']', ' ', '"', '\''])
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join(" ")
                .strip_suffix(name)
                .is_some_and(|before| ["", "profile "].contains(&before))
        };
        if let Some((_, place)) = self.broken.iter().find(|(line, _)| is_its_header(line)) {
            return Err(ProfileError::Unreadable(format!("{place}, a bracket is not closed or a setting has no name")));
        }
        let blank = (name == "default").then(|| Section { name: name.into(), ..Section::default() });
        self.section("profile", name).cloned().or(blank).ok_or_else(|| {
            let known: Vec<_> = self.profile_names().collect();
            let known =
                if known.is_empty() { "none is configured".into() } else { format!("there are: {}", known.join(", ")) };
            ProfileError::Unknown { name: name.into(), known }
        })
    }

    /// What the SDK reads for itself, such as endpoints, as a file of one default profile that it can parse.
    pub fn for_sdk(&self, profile: &Section) -> String {
        const KEYS: [&str; 5] = [
            "endpoint_url",
            "ignore_configured_endpoint_urls",
            "use_fips_endpoint",
            "use_dualstack_endpoint",
            "defaults_mode",
        ];
        let mut text = String::from("[default]\nservices = own\n");
        for (key, value) in KEYS.into_iter().filter_map(|key| Some((key, profile.get(key)?.lines().next()?))) {
            let _ = writeln!(text, "{key} = {value}");
        }
        text.push_str("[services own]\n");
        for (service, settings) in profile
            .get("services")
            .and_then(|name| self.section("services", name))
            .into_iter()
            .flat_map(|section| &section.settings)
        {
            let _ = writeln!(text, "{service} = {}", settings.replace('\n', "\n  "));
        }
        text
    }
}

/// In the configuration file a header is a kind and a name, which is quoted as in a shell if it has spaces.
fn key_of(header: &str, is_credentials: bool) -> Option<(String, String)> {
    if is_credentials || header == "default" {
        return (header != "DEFAULT").then(|| ("profile".into(), header.into()));
    }
    let [kind, name] = <[String; 2]>::try_from(shlex::split(header)?).ok()?;
    Some((kind, name))
}

pub fn first_set<const N: usize>(variables: [&str; N]) -> Option<String> {
    variables.into_iter().find_map(|variable| std::env::var(variable).ok().filter(|value| !value.is_empty()))
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Files {
        let mut files = Files::default();
        files.add(text, Path::new("config"), false);
        files
    }

    #[test]
    fn every_layout_that_the_cli_takes_gives_the_same_profile() {
        for text in [
            "[profile ops]\n  region = r\n  output = json\n",
            "[profile old] (the first)\n[profile ops] in use\n  # where we run\nRegion: r\n",
            "[profile \"ops\"]\r\nregion=r\r\n",
            "[DEFAULT]\nregion = r\n[profile   'ops']\n",
            "[profile old\n= x\n[profile ops]\nregion = r\n[profile other]\n= y\n",
        ] {
            assert_eq!(read(text).profile("ops").unwrap().get("region"), Some("r"), "{text}");
        }
    }

    #[test]
    fn a_hash_inside_a_value_and_a_space_inside_a_name_are_kept() {
        let files = read("[profile 'Team Ops']\ncredential_process = login --note a #b\n");
        assert_eq!(files.profile("Team Ops").unwrap().get("credential_process"), Some("login --note a #b"));
    }

    #[test]
    fn a_broken_profile_that_is_in_use_is_named_by_its_line_and_not_quoted() {
        let error = read("[default]\n[profile ops]\n= secret\n").profile("ops").unwrap_err().to_string();
        assert!(error.contains("line 2") && !error.contains("secret"), "{error}");
    }
}
