//! Where a server's routes are, given the URL that a user wrote. Pure.

use http::Uri;

/// People paste the URL of the server, of its API, or of one of these routes of the API.
const API_ROUTES: &[&str] = &[
    "/chat/completions",
    "/completions",
    "/videos",
    "/images/generations",
    "/images/edits",
    "/models",
];
const VERSION: &str = "/v1";

#[derive(Debug, PartialEq)]
pub struct Origin {
    pub is_https: bool,
    pub host: String,
    pub port: u16,
}

pub struct Address {
    pub origin: Origin,
    /// The host and port, as written.
    pub authority: String,
    /// What stands for `/v1` in the API's routes.
    api_path: String,
    /// Sent with every request, with its `?`.
    query: String,
}

impl Origin {
    fn of(uri: &Uri) -> Option<Self> {
        let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
        let (is_https, default_port) = match uri.scheme_str()? {
            "http" => (false, 80),
            "https" => (true, 443),
            _ => return None,
        };
        Some(Self {
            is_https,
            host: authority.host().trim_matches(['[', ']']).to_ascii_lowercase(),
            port: authority.port_u16().unwrap_or(default_port),
        })
    }
}

impl Address {
    pub fn parse(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let path = uri.path().trim_end_matches('/');
        let of_route = API_ROUTES.iter().find_map(|route| path.strip_suffix(route));
        let api_path = of_route.map(String::from).unwrap_or_else(|| {
            let root =
                path.strip_suffix(VERSION).or(path.rsplit_once("/v1/").map(|(root, _)| root));
            format!("{}{VERSION}", root.unwrap_or(path))
        });
        Some(Self {
            origin: Origin::of(&uri)?,
            authority: uri.authority()?.to_string(),
            api_path,
            query: uri.query().map(|query| format!("?{query}")).unwrap_or_default(),
        })
    }

    /// The path and query of a route such as `/v1/completions` or `/metrics`.
    pub fn target(&self, route: &str) -> String {
        let Self { api_path, query, .. } = self;
        match route.strip_prefix("/v1/") {
            Some(rest) => format!("{api_path}/{rest}{query}"),
            None => format!("{}{route}{query}", api_path.strip_suffix(VERSION).unwrap_or(api_path)),
        }
    }

    /// The target that a redirect from `from` leads to, unless it is on another server, which must
    /// get neither the load nor the key.
    pub fn redirected(&self, from: &str, location: &str) -> Option<String> {
        let scheme = if self.origin.is_https { "https" } else { "http" };
        let absolute = if location.starts_with("//") {
            format!("{scheme}:{location}")
        } else if location.starts_with('/') {
            format!("{scheme}://{}{location}", self.authority)
        } else if without_query(location).contains("://") {
            location.into()
        } else {
            let (folder, _) = without_query(from).rsplit_once('/')?;
            format!("{scheme}://{}{folder}/{location}", self.authority)
        };
        let uri: Uri = absolute.parse().ok()?;
        (Origin::of(&uri)? == self.origin).then_some(uri.path_and_query()?.to_string())
    }
}

pub fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(before, _)| before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_name_the_server_its_api_or_a_route() {
        for (path, chat, metrics) in [
            ("", "/v1/chat/completions", "/metrics"),
            ("/v1/", "/v1/chat/completions", "/metrics"),
            ("/a", "/a/v1/chat/completions", "/a/metrics"),
            ("/a/v1/completions", "/a/v1/chat/completions", "/a/metrics"),
            ("/a/v1/embeddings", "/a/v1/chat/completions", "/a/metrics"),
            ("/v1/a/v1", "/v1/a/v1/chat/completions", "/v1/a/metrics"),
            ("/v1/a/chat/completions/", "/v1/a/chat/completions", "/v1/a/metrics"),
            ("/chat/completions?v=1&w=2", "/chat/completions?v=1&w=2", "/metrics?v=1&w=2"),
            ("?v=1", "/v1/chat/completions?v=1", "/metrics?v=1"),
        ] {
            let address = Address::parse(&format!("http://host:8000{path}")).unwrap();
            assert_eq!(
                [address.target("/v1/chat/completions"), address.target("/metrics")],
                [chat, metrics]
            );
        }
        for url in ["host:8000", "ftp://host", "http://user:word@host"] {
            assert!(Address::parse(url).is_none(), "{url}");
        }
    }

    #[test]
    fn a_redirect_is_followed_only_on_the_same_server() {
        let address = Address::parse("http://host").unwrap();
        for (location, target) in [
            ("/New/path?a=b", Some("/New/path?a=b")),
            ("other", Some("/v1/other")),
            ("http://HOST:80/x", Some("/x")),
            ("https://host/x", None),
            ("http://host:81/x", None),
            ("//elsewhere/x", None),
        ] {
            assert_eq!(address.redirected("/v1/completions?a=/", location).as_deref(), target);
        }
    }
}
