use cargo_fourier::{Attempt, Config, Definition, Goal, Oracle, Reading, Result, Session, Space};

/// Stands for whatever you can measure: a server, a simulator, a query plan.
struct Service(Space);

impl Oracle for Service {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let factor = |name: &String| match name.as_str() {
            "cache" => 0.6,
            "tls" => 1.3,
            _ => 1.02,
        };
        let latency = 80.0 * self.0.names(config).iter().map(factor).product::<f64>();
        Ok(Ok(vec![Reading::new("latency", "ms", latency)]))
    }
}

fn main() -> Result<()> {
    let options = ["cache", "tls", "http2", "gzip", "log", "trace", "metrics", "pool", "retry", "auth"];
    let space = Definition::of(options).rule("http2 -> tls")?.build()?;
    let findings = Session::new(&space, &mut Service(space.clone())).certify(Goal::default())?;

    let latency = &findings.metrics[0];
    println!("{:?} after {} measurements", latency.certificate, findings.measured);
    for effect in latency.effects.iter().take(2) {
        println!("{}: {:+.0}%", space.label(effect.options[0]), 100.0 * effect.change);
    }
    println!("with cache and http2: {:.1} ms", latency.predict(&[space.config(&["cache", "tls", "http2"])?])[0]);
    Ok(())
}
