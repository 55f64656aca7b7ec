//! Signing in as the AWS CLI does.

use serde_json::json;

use crate::support::{
    account::Account,
    program::{Program, eventually},
    server::{CERTIFICATE, Request, Response, Server},
};

const KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const BASE: &str = "[profile base]\naws_access_key_id = base-key\naws_secret_access_key = s\n";
const SSO: &str = "[default]\nsso_start_url = https://example.awsapps.com/start\nsso_region = us-east-1\nsso_account_id = 123456789012\nsso_role_name = ops\n";
/// Named by the SHA-1 of the start URL.
const SSO_CACHE: &str = ".aws/sso/cache/e8be5486177c5b5392bd9aa76563515b29358e6e.json";

fn server() -> Server {
    let server = Server::start(Account::default().busy("orders"));
    server.fault(issue_credentials);
    server
}

/// A role's access key is its name and then the MFA code.
fn issue_credentials(request: &Request) -> Option<Response> {
    let code = request.input["TokenCode"].as_str().unwrap_or_default();
    Some(match request.operation.as_str() {
        "AssumeRole" if code == "000000" => {
            Response::Error(403, "AccessDenied", "invalid MFA one time pass code".into())
        }
        "AssumeRole" => {
            let role = request.input["RoleArn"].as_str()?.rsplit('/').next()?;
            let keys = format!(
                "<AccessKeyId>{role}{code}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
            );
            Response::Output(json!(format!(
                "<Credentials>{keys}<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>"
            )))
        }
        "credentials" if request.headers["x-amz-sso_bearer_token"].starts_with("2020") => {
            Response::Error(401, "UnauthorizedException", "Session token not found or invalid".into())
        }
        "credentials" => Response::Output(
            json!({ "roleCredentials": { "accessKeyId": "sso-key", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4_070_908_800_000_i64 } }),
        ),
        _ => return None,
    })
}

fn expire(server: &Server, key: &'static str) {
    server.fault(move |request| {
        (request.signed(0) == key)
            .then(|| Response::Error(403, "ExpiredTokenException", "expired".into()))
            .or_else(|| issue_credentials(request))
    });
}

fn with_profiles(server: &Server, config: &str) -> Program {
    Program::against(&server.url).without(&KEYS).file(".aws/config", config).file("ca.pem", CERTIFICATE.cert.pem())
}

fn key_used(server: &Server) -> String {
    server.requests("GetQueueAttributes").last().unwrap().signed(0).into()
}

fn sso_token(expires: &str) -> String {
    json!({ "accessToken": expires, "expiresAt": expires }).to_string()
}

#[test]
fn a_valid_sso_cache_needs_no_prompt() {
    let server = server();
    let program =
        with_profiles(&server, SSO).env("AWS_CA_BUNDLE", "ca.pem").file(SSO_CACHE, sso_token("2099-01-01T00:00:00Z"));
    assert_eq!((program.run("check").code, key_used(&server).as_str()), (0, "sso-key"));
}

#[test]
fn an_expired_sso_login_says_how_to_renew_and_then_carries_on() {
    let server = server();
    let program =
        with_profiles(&server, SSO).env("AWS_CA_BUNDLE", "ca.pem").file(SSO_CACHE, sso_token("2020-01-01T00:00:00Z"));
    let mut pty = program.open("");
    pty.shows(&["sign-in expired", "aws sso login --profile default"]);
    program.write(SSO_CACHE, sso_token("2099-01-01T00:00:00Z"));
    pty.shows(&["ok orders"]);
}

#[test]
fn a_console_login_that_has_run_out_names_its_command() {
    let program = with_profiles(&server(), "[default]\nlogin_session = arn:aws:iam::123456789012:user/ops\n");
    let line = program.run("check").stdout;
    assert!(line.contains("run `aws login --profile default`"), "{line}");
}

#[test]
fn mfa_is_asked_for_at_the_start_and_again_when_it_runs_out() {
    let server = server();
    let program = with_profiles(
        &server,
        &format!("{BASE}[default]\nsource_profile = base\nrole_arn = arn:aws:iam::1:role/ops\nmfa_serial = device-1\n"),
    );
    let mut pty = program.open("");
    pty.shows(&["MFA code for device-1:"])
        .press("000000\r")
        .shows(&["invalid MFA one time pass code"])
        .press("111111\r")
        .shows(&["ok orders"]);
    expire(&server, "ops111111");
    pty.shows(&["enter the MFA code for device-1", "MFA code:"])
        .press("222222\r")
        .loses("MFA code")
        .shows(&["ok orders"]);
    assert_eq!(key_used(&server), "ops222222");
}

#[test]
fn a_chain_of_roles_goes_through_the_proxy_sts_included() {
    let server = server();
    let role = |name, source| {
        format!(
            "[profile {name}]\nsource_profile = {source}\nrole_arn = arn:aws:iam::1:role/{name}\nca_bundle = ~/ca.pem\n"
        )
    };
    let program = with_profiles(&server, &[BASE.into(), role("hop", "base"), role("prod", "hop")].concat())
        .without(&["AWS_ENDPOINT_URL"]);
    assert_eq!(program.run("check --profile prod").code, 0);
    let hops: Vec<_> = server
        .requests("AssumeRole")
        .iter()
        .map(|request| format!("{} {}", request.signed(0), request.headers["host"]))
        .collect();
    assert_eq!(
        (hops, key_used(&server).as_str()),
        (vec!["base-key sts.us-east-1.amazonaws.com".into(), "hop sts.us-east-1.amazonaws.com".into()], "prod")
    );
}

#[test]
fn a_private_ca_works_with_its_bundle_and_is_named_without() {
    let server = server();
    let program = Program::against(&server.url)
        .env("AWS_ENDPOINT_URL", &server.url.replace("http", "https"))
        .env("NO_PROXY", "127.0.0.1")
        .file("ca.pem", CERTIFICATE.cert.pem());
    let refused = program.run("check");
    assert!(
        refused.code == 3 && refused.stdout.contains("certificate") && refused.stdout.contains("AWS_CA_BUNDLE"),
        "{}",
        refused.stdout
    );
    let program = program.env("AWS_CA_BUNDLE", "ca.pem");
    assert_eq!(program.run("check").code, 0);
    program.write("ca.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    assert!(program.run("status").stderr.contains("the CA bundle ca.pem cannot be used"));
}

#[test]
fn an_endpoint_that_is_only_in_the_profile_is_used() {
    // Were it ignored, the calls would reach the loopback proxy under AWS's own host names.
    let server = server();
    let program =
        with_profiles(&server, &format!("{BASE}endpoint_url = {}\n", server.url)).without(&["AWS_ENDPOINT_URL"]);
    assert_eq!(program.run("check --profile base").code, 0);
    assert!(server.requests("").iter().all(|request| server.url.ends_with(&request.headers["host"])));
}

#[test]
fn a_named_profile_wins_over_keys_in_the_environment() {
    let server = server();
    let process = r#"credential_process = echo '{"Version":1,"AccessKeyId":"process-key","SecretAccessKey":"s"}'"#;
    let program = Program::against(&server.url).file(".aws/config", format!("[profile vault]\n{process}\n"));
    assert_eq!((program.run("check --profile vault").code, key_used(&server).as_str()), (0, "process-key"));
    program.write(".aws/credentials", "[bare]\nregion = us-east-1\n");
    assert!(program.run("check --profile bare").stdout.contains("no AWS credentials"));
    assert_eq!((program.env("AWS_PROFILE", "vault").run("check").code, key_used(&server).as_str()), (0, "test"));
}

#[test]
fn the_older_profile_variable_works_and_stored_keys_come_before_a_process() {
    let server = server();
    let program = with_profiles(&server, "[profile base]\ncredential_process = false\n")
        .file(".aws/credentials", BASE.replace("profile ", ""))
        .env("AWS_DEFAULT_PROFILE", "base");
    assert_eq!((program.run("check").code, key_used(&server).as_str()), (0, "base-key"));
}

#[test]
fn a_session_that_the_cli_has_cached_needs_no_second_code() {
    let server = server();
    let keys = json!({ "AccessKeyId": "cached-key", "SecretAccessKey": "s", "SessionToken": "t", "Expiration": "2099-01-01T00:00:00+00:00" });
    // The SHA-1 of {"RoleArn": "arn:aws:iam::1:role/ops", "SerialNumber": "device-1"}.
    let program = with_profiles(
        &server,
        &format!("{BASE}[default]\nsource_profile = base\nrole_arn = arn:aws:iam::1:role/ops\nmfa_serial = device-1\n"),
    )
    .file(".aws/cli/cache/d85298ac88db61251d574e125c8e04d5a659f093.json", json!({ "Credentials": keys }).to_string());
    assert_eq!((program.run("check").code, key_used(&server).as_str()), (0, "cached-key"));
}

#[test]
fn a_helper_that_prompts_gets_the_terminal_in_mid_run_and_gives_it_back() {
    let server = server();
    let helper = r#"printf 'Code? ' >&2; read code; echo run >> runs; echo '{"Version":1,"AccessKeyId":"'$code'","SecretAccessKey":"s"}'"#;
    let program = with_profiles(
        &server,
        &format!("{BASE}[profile 'On Call']\n  region: us-east-1\n  credential_process = sh helper\n"),
    )
    .file("helper", helper);
    let mut pty = program.open("--profile base");
    pty.shows(&["ok orders"])
        .press(":On Call\r")
        .shows(&["credential_process of profile On Call", "Code?"])
        .press("typed\r")
        .shows(&["ok orders", "/profile="]);
    assert!(eventually(|| server.requests("ListQueues").iter().any(|request| request.signed(0) == "typed")));
    assert_eq!(std::fs::read_to_string(program.path("runs")).unwrap(), "run\n");
}

#[test]
fn a_profiles_own_endpoints_and_fips_reach_every_call() {
    let server = server();
    let services = format!("{BASE}services = local\n[services local]\nsqs =\n  endpoint_url = {}\n", server.url);
    with_profiles(&server, &services)
        .without(&["AWS_ENDPOINT_URL"])
        .env("AWS_CA_BUNDLE", "ca.pem")
        .run("check --profile base");
    assert!(server.url.ends_with(&server.requests("ListQueues")[0].headers["host"]));

    let identity =
        "[default]\nrole_arn = arn:aws:iam::1:role/pod\nweb_identity_token_file = ca.pem\nuse_fips_endpoint = true\n";
    with_profiles(&server, identity)
        .without(&["AWS_ENDPOINT_URL"])
        .env("AWS_CA_BUNDLE", "ca.pem")
        .run("check --timeout 2s");
    assert_eq!(server.requests("AssumeRoleWithWebIdentity")[0].headers["host"], "sts-fips.us-east-1.amazonaws.com");
}

#[test]
fn with_no_profile_the_chain_goes_on_to_the_hosts_own_role() {
    let server = Server::start(Account::default().busy("orders"));
    let keys = json!({ "AccessKeyId": "task-key", "SecretAccessKey": "s", "Token": "t", "Expiration": "2099-01-01T00:00:00Z" });
    server.fault(move |request| (request.operation == "role").then(|| Response::Output(keys.clone())));
    let program = with_profiles(&server, "[default]\nregion = us-east-1\n")
        .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{}/role", server.url));
    assert_eq!((program.run("check").code, key_used(&server).as_str()), (0, "task-key"));
}

#[test]
fn keys_renewed_in_the_file_are_picked_up_without_a_restart() {
    let server = server();
    let program = with_profiles(&server, BASE);
    let mut pty = program.open("--profile base");
    pty.shows(&["ok orders"]);
    expire(&server, "base-key");
    pty.shows(&["renew the credentials of profile base"]);
    program.write(".aws/config", BASE.replace("base-key", "new-key"));
    pty.shows(&["ok orders"]).loses("expired");
}

#[test]
fn no_region_no_credentials_and_no_such_profile_each_give_the_fix() {
    let complaint = |program: Program, arguments| program.run(arguments).stderr;
    let (region, credentials) = (
        complaint(Program::offline().without(&["AWS_REGION"]), "status"),
        complaint(Program::offline().without(&KEYS), "status"),
    );
    assert!(region.contains("--region") && region.contains("queuewatch demo"), "{region}");
    assert!(credentials.contains("aws configure") && credentials.contains("queuewatch demo"), "{credentials}");
    assert!(
        complaint(Program::offline().file(".aws/config", BASE), "status --profile bse").contains("there are: base")
    );
}
