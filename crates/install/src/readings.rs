//! The things that one text can mean as a source, in the order in which they are tried.

use reqwest::Url;

use super::source::{Address, Ambiguity, Source, is_word, site_at};

/// Each further part of a branch's name costs a round of requests.
const MAX_BRANCH_PARTS: usize = 6;

impl Source {
    /// The first is the documented meaning, so a ref that exists always wins over a skill of that name.
    pub(crate) fn readings(&self) -> Vec<Self> {
        let reference = self.reference.as_deref().unwrap_or_default();
        let has_commits = matches!(self.address, Address::GitHub(_) | Address::Git(_) | Address::LocalGit(_));
        let with_skill = |reference: Option<&str>, skill: &str| {
            let reading =
                Self { reference: reference.map(Into::into), skill: Some(skill.into()), ..self.clone() };
            Vec::from_iter((has_commits && is_word(skill)).then_some(reading))
        };
        let others = match (self.ambiguity, reference.rsplit_once('@'), &self.address) {
            (Ambiguity::RefOrPath, ..) => self.with_longer_refs(),
            (Ambiguity::RepositoryOrSite, _, Address::Git(url)) => {
                Vec::from_iter(Url::parse(url).ok().and_then(site_at))
            }
            (_, Some((reference, skill)), _) => with_skill(Some(reference), skill),
            (Ambiguity::RefOrSkill, ..) => with_skill(None, reference),
            _ => Vec::new(),
        };
        [self.clone()]
            .into_iter()
            .chain(others.into_iter().filter_map(|other| other.checked().ok()))
            .collect()
    }

    fn with_longer_refs(&self) -> Vec<Self> {
        let longer = |source: &Self| {
            let (part, path) = source.path.split_once('/').unwrap_or((&source.path, ""));
            let reference = format!("{}/{part}", source.reference.as_ref()?);
            (!part.is_empty()).then(|| Self {
                reference: Some(reference),
                path: path.into(),
                ..source.clone()
            })
        };
        std::iter::successors(longer(self), longer).take(MAX_BRANCH_PARTS - 1).collect()
    }
}
