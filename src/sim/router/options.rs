//! The simulated router's flags.

use super::policy::Policy;
use crate::sim::faults::{self, Fault};

#[derive(clap::Args, Clone, Debug)]
#[command(args_override_self = true, after_long_help = faults::help())]
pub struct RouterOptions {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// The port to listen on; 0 picks one and prints it
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
    /// How to choose a worker, on each side
    #[arg(long, value_enum, default_value_t = Policy::RoundRobin)]
    pub policy: Policy,
    /// The base URLs of servers that both prefill and decode
    #[arg(long, value_name = "URL,…", value_delimiter = ',', value_parser = base_url)]
    #[arg(required_unless_present_any = ["prefill", "decode"], conflicts_with_all = ["prefill", "decode"])]
    pub workers: Vec<String>,
    /// The base URLs of the prefill servers
    #[arg(long, value_name = "URL,…", value_delimiter = ',', value_parser = base_url, requires = "decode")]
    pub prefill: Vec<String>,
    /// The base URLs of the decode servers
    #[arg(long, value_name = "URL,…", value_delimiter = ',', value_parser = base_url, requires = "prefill")]
    pub decode: Vec<String>,
    /// Misbehave; see --help for the list
    #[arg(long, value_name = "KIND[=N]")]
    pub fault: Vec<Fault>,
}

fn base_url(text: &str) -> Result<String, String> {
    let url = reqwest::Url::parse(text).ok().filter(|url| url.scheme() == "http");
    url.map(|url| url.as_str().trim_end_matches('/').into())
        .ok_or("expected a URL such as http://127.0.0.1:8000".into())
}
